"""What a manifest, a lock file, a test or a migration is. Nothing here does IO.

This module knows files by name alone, and is cheap to import. The modules beside it read their content.
"""

from vibelang.model.constraints import Ecosystem

_MANIFESTS: dict[str, Ecosystem] = {
    "package.json": "npm",
    "pyproject.toml": "python",
    "pipfile": "python",
    "setup.cfg": "python",
    "setup.py": "python",
    "cargo.toml": "cargo",
    "go.mod": "go",
    "gemfile": "ruby",
    "gems.rb": "ruby",
    "composer.json": "composer",
    "pom.xml": "maven",
}
_LOCK_FILES = {
    "package.json": (
        "package-lock.json",
        "npm-shrinkwrap.json",
        "yarn.lock",
        "pnpm-lock.yaml",
        "bun.lock",
        "bun.lockb",
    ),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock", "pixi.lock", "pylock.toml"),
    "pipfile": ("Pipfile.lock",),
    "cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum", "go.work.sum"),
    "gemfile": ("Gemfile.lock",),
    "gems.rb": ("gems.locked",),
    "composer.json": ("composer.lock",),
}
_LOCK_NAMES = {name for names in _LOCK_FILES.values() for name in names} | {
    *("deno.lock", "flake.lock", "gradle.lockfile", "mix.lock", "packages.lock.json", "Package.resolved"),
    *("Podfile.lock", "pubspec.lock"),
}
_STEERING_NAMES = {
    *("conftest.py", "pytest.ini", "pytest.toml", "tox.ini", "tox.toml", "noxfile.py", "coveragerc"),
    *("sitecustomize.py", "usercustomize.py", "ruff.toml", "flake8", "pylintrc", "mypy.ini", "pyrightconfig.json"),
    *("pre-commit-config.yaml", "eslintignore", "prettierignore", "biome.json", "biome.jsonc", "taprc", "mocha.opts"),
    *("bunfig.toml", "clippy.toml", "rustfmt.toml", "nextest.toml", "staticcheck.conf", "rspec", "spec_helper.rb"),
    *("rubocop.yml", "rubocop_todo.yml", "shellcheckrc", "checkstyle.xml"),
}
_STEERING_STEMS = {
    *("jest.config", "jest.setup", "vitest.config", "vitest.setup", "vitest.workspace", "setupTests", "mocharc"),
    *("playwright.config", "cypress.config", "karma.conf", "ava.config", "nycrc", "c8rc", "eslint.config", "eslintrc"),
    *("oxlintrc", "prettierrc", "prettier.config", "stylelintrc", "stylelint.config", "golangci"),
    *("phpunit", "phpstan", "psalm"),
}
TASK_FILES = {
    **dict.fromkeys(("make", "gmake"), ("Makefile", "makefile", "GNUmakefile")),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "invoke": ("tasks.py",),
    "nox": ("noxfile.py",),
    "tox": ("tox.ini",),
    "composer": ("composer.json",),
}
SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_SETTINGS_SUFFIXES = (*SCRIPT_SUFFIXES, ".json", ".jsonc", ".yml", ".yaml", ".toml", ".xml", ".neon", ".dist")
REQUIREMENTS_SUFFIXES = (".txt", ".in", ".pip")
_TEST_FOLDERS = {"test", "tests", "testing", "__tests__", "spec", "specs", "e2e"}
_DATA_FOLDERS = {"node_modules", "vendor", "testdata", "fixtures", "__fixtures__"}
_TEST_WORDS = {"test", "tests", "spec", "cy"}


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def ecosystem_of(path: str) -> Ecosystem | None:
    """None for a file that is no manifest. Letter case does not matter, as on macOS and Windows disks."""
    *folders, name = path.lower().split("/")
    if "node_modules" in folders:
        return None
    if name.endswith(REQUIREMENTS_SUFFIXES) and name != "readme.txt":
        return "python" if "requirements" in name or "requirements" in folders[-2:] else None
    return "ruby" if name.endswith((".gemspec", ".gemfile")) else _MANIFESTS.get(name)


def is_manifest(path: str) -> bool:
    return ecosystem_of(path) is not None


def is_lock_file(path: str) -> bool:
    name = name_of(path)
    return name in _LOCK_NAMES or (name.startswith("pylock.") and name.endswith(".toml"))


def lock_files_for(manifest_path: str) -> tuple[str, ...]:
    """The lock files that a package manager may keep beside the manifest."""
    name = name_of(manifest_path)
    return tuple(manifest_path.removesuffix(name) + lock for lock in _LOCK_FILES.get(name.lower(), ()))


def steers_checks(path: str) -> bool:
    """Whether the whole file sets up a test runner or a linter. Of a manifest only some parts do."""
    name = name_of(path).removeprefix(".")
    if name in _STEERING_NAMES or name in _STEERING_STEMS or f"/{path}".endswith("/.cargo/config.toml"):
        return True
    if name.startswith("tsconfig.") and name.endswith(".json"):
        return True
    words = name.split(".")
    return name.endswith(_SETTINGS_SUFFIXES) and not _STEERING_STEMS.isdisjoint((words[0], ".".join(words[:2])))


def is_snapshot(path: str) -> bool:
    return path.endswith((".snap", ".snapshot", ".ambr", ".golden")) or "snapshots__/" in path or "-snapshots/" in path


def is_data(path: str) -> bool:
    """Whether it is a fixture, or another project's code."""
    return not _DATA_FOLDERS.isdisjoint(path.split("/")[:-1])


def is_test_path(path: str) -> bool:
    *folders, name = path.split("/")
    words = name.replace("_", ".").replace("-", ".").split(".")[:-1]
    return not (_TEST_FOLDERS.isdisjoint(folders) and _TEST_WORDS.isdisjoint(words)) or name == "conftest.py"


def may_hold_tests(path: str) -> bool:
    """Rust keeps tests in any file."""
    if path.endswith((".py", *SCRIPT_SUFFIXES)):
        return is_test_path(path) and not is_data(path)
    return path.endswith(("_test.go", ".rs")) and not is_data(path)


def scripts_of(command: str) -> tuple[str, ...]:
    """The files that a shell command may run, such as `Makefile` or `ci/test.sh`. They need not exist."""
    from vibelang.ecosystems.shell import scripts

    return tuple(dict.fromkeys(scripts(command)))
