"""Real releases to measure the constraints on: `python -m tests.bench.corpus FOLDER PART [LANGUAGE…]`.

Each package becomes a git repository with one commit for each release. It needs pip, npm and Debian's apt-get.
Once a rule has been changed for what a `reported` package showed, that package belongs under `tuning`.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.sandbox import vibefile
from vibelang import api

RELEASES = 8
"""From PyPI and npm: so many consecutive releases, which end with the one that is named."""
SUITES = ("bookworm", "trixie", "sid")
PACKAGES = {
    "tuning": {
        "python": """click@8.1.7 flask@3.0.3 requests@2.32.3 urllib3@2.2.3 attrs@24.2.0 jinja2@3.1.4
            marshmallow@3.22.0 packaging@24.1 django-taggit@6.1.0 django-reversion@5.1.0
            jsonschema@4.23.0 pyjwt@2.9.0 cachetools@5.5.0 more-itertools@10.5.0
            werkzeug@3.0.4 httpx@0.27.2 platformdirs@4.3.6 tomlkit@0.13.2 django-axes@6.5.2
            starlette@0.38.6""",
        "javascript": """fastify@4.28.1 pino@9.4.0 qs@6.13.0 resolve@1.22.8 find-my-way@9.1.0
            fast-json-stringify@6.0.0 avvio@9.1.0 light-my-request@6.1.0 tape@5.9.0
            object-inspect@1.13.2 sonic-boom@4.1.0 thread-stream@3.1.0 @fastify/cors@10.0.1""",
        "typescript": """zod@4.1.5 @reduxjs/toolkit@2.2.7 @tanstack/query-core@5.28.4 @tanstack/vue-query@5.28.4
            @tanstack/react-query@5.24.1 @tanstack/solid-query@5.24.1""",
        "go": """golang-github-spf13-cobra golang-github-spf13-viper golang-github-gin-gonic-gin
            golang-logrus golang-github-gorilla-mux golang-github-google-uuid golang-testify
            golang-github-google-go-cmp golang-go.uber-zap golang-github-spf13-afero
            golang-github-go-chi-chi golang-github-gorilla-websocket golang-github-lib-pq
            golang-github-go-sql-driver-mysql golang-github-spf13-pflag golang-fsnotify
            golang-toml golang-github-rs-zerolog golang-github-spf13-cast
            golang-github-hashicorp-go-version golang-github-fatih-color
            golang-github-urfave-cli-v2""",
        "rust": """rust-anyhow rust-bytes rust-itertools rust-indexmap rust-semver rust-url rust-log
            rust-smallvec rust-tempfile rust-uuid rust-serde-json rust-http rust-base64
            rust-once-cell rust-thiserror rust-either rust-slab rust-walkdir rust-bitflags
            rust-arrayvec rust-csv rust-env-logger rust-hashbrown rust-memchr""",
        "other": """ruby-faraday ruby-sinatra php-monolog php-guzzlehttp-psr7 commons-io jsoup ruby-rack
            php-psr-log commons-csv""",
    },
    "reported": {
        "python": """itsdangerous@2.2.0 filelock@3.16.1 humanize@4.10.0 django-waffle@4.1.0 pluggy@1.5.0
            sqlparse@0.5.1""",
        "javascript": "minimist@1.2.8 pino-pretty@11.2.2 @fastify/static@8.0.1 fastq@1.17.1 is-core-module@2.15.1",
        "typescript": "@tanstack/svelte-query@5.24.1 @tanstack/react-query-devtools@4.20.4",
        "go": """golang-github-gorilla-handlers golang-github-gorilla-sessions
            golang-github-mattn-go-runewidth golang-github-pkg-sftp
            golang-github-go-logr-logr golang-github-hashicorp-go-retryablehttp
            golang-github-pelletier-go-toml.v2 golang-github-dustin-go-humanize""",
        "rust": """rust-camino rust-glob rust-heck rust-humantime rust-lru rust-num-bigint rust-textwrap
            rust-unicode-width rust-strsim rust-which""",
        "other": "ruby-addressable php-twig commons-text",
    },
}


def repositories(folder, part):
    """Each as its language, its folder and its commits, the oldest first."""
    for repository in sorted(Path(folder).glob(f"{part}/*/*")):
        yield repository.parent.name, repository, run("git", "rev-list", "--reverse", "main", cwd=repository).split()


def judged(repository, base, rules):
    """The verdict on the working tree, by a contract with these constraints."""
    contract = repository / ".git/measure.vibe"
    contract.write_text(vibefile('allow "**"', more=f"constraints {{ {' '.join(rules)} }}"))
    return api.verify(contract, repo=repository, base=base, scope_only=True)


def run(*command, cwd=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, capture_output=True, text=True).stdout


def from_pypi(package, into):
    name, _, last = package.rpartition("@")
    listed = run(sys.executable, "-m", "pip", "index", "versions", name).splitlines()[1].partition(": ")[2].split(", ")
    for version in ending_with(last, listed):
        download = (sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name)
        run(*download, "--dest", into / version, f"{name}=={version}")
        yield next((into / version).iterdir())


def from_npm(package, into):
    name, _, last = package.rpartition("@")
    for version in ending_with(last, json.loads(run("npm", "view", name, "versions", "--json"))):
        yield into / run("npm", "pack", "--silent", "--ignore-scripts", f"{name}@{version}", cwd=into).split()[-1]


def from_debian(package, into):
    """The upstream release in each of three consecutive Debian releases, as far as the mirror has them."""
    for suite in SUITES:
        with suppress(subprocess.CalledProcessError):
            run(*apt_get(into.parent / "apt"), "source", "--only-source", "--tar-only", f"{package}/{suite}", cwd=into)
    return sorted(into.glob("*.orig.tar.?z"), key=lambda archive: numbers(archive.name))


def apt_get(folder):
    """With lists of its own, so that the machine's stay as they are."""
    settings = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "State::Lists": "lists",
        "Cache": "cache",
    }
    command = ["apt-get", *(f"-oDir::{key}={folder / name}" for key, name in settings.items())]
    if not folder.exists():
        for name in ("lists/partial", "cache/archives/partial", "none"):
            (folder / name).mkdir(parents=True)
        sites = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        (folder / "sources.list").write_text("".join(f"deb-src {sites[0]} {suite} main\n" for suite in SUITES))
        run(*command, "update")
    return command


def ending_with(last, versions):
    final = sorted((version for version in versions if re.fullmatch(r"[\d.]+", version)), key=numbers)
    return final[: final.index(last) + 1][-RELEASES:]


def numbers(text):
    return [int(digits) for digits in re.findall(r"\d+", text)]


def commit_each(archives, repository):
    run("git", "init", "-qb", "main", repository)
    git = ("git", "-c", "user.name=corpus", "-c", "user.email=corpus@invalid", "-c", "gc.auto=0")
    for archive in archives:
        run(*git, "rm", "-rqf", "--ignore-unmatch", ".", cwd=repository)
        run("tar", "-xf", archive, "--strip-components=1", "--no-same-owner", "--exclude=.git", cwd=repository)
        run(*git, "add", "--all", "--force", cwd=repository)
        run(*git, "commit", "-qm", archive.name, "--allow-empty", cwd=repository)


def main(folder, part, *languages):
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    for language in languages or PACKAGES[part]:
        fetch = {"python": from_pypi, "javascript": from_npm, "typescript": from_npm}.get(language, from_debian)
        for package in PACKAGES[part][language].split():
            repository = folder / part / language / package.replace("/", "-")
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                try:
                    if not repository.exists() and (archives := list(fetch(package, Path(scratch)))):
                        commit_each(archives, repository)
                except subprocess.CalledProcessError as error:
                    shutil.rmtree(repository, ignore_errors=True)
                    print(f"{package} is left out: {error.stderr[-300:]}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
