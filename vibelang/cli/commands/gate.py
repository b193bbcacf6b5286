import os
import sys

import click

from vibelang.cli.commands.verify import command as verify
from vibelang.cli.options import repo_option
from vibelang.diagnostics import VibeError
from vibelang.repo.git import Repository
from vibelang.report.escape import plain


@click.command("gate", context_settings={"ignore_unknown_options": True})
@click.option("--bot", "bots", multiple=True, metavar="NAME[=REASON,…]", help="Waive for this bot's own commits.")
@repo_option
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def command(bots: tuple[str, ...], folder: str, flags: tuple[str, ...]) -> int:
    """Judge a pull request in CI, with its waivers.

    This is `vibe verify --committed FLAGS`, with `--waive` for what a maintainer has waived for the head commit.
    A bot is a login on GitHub and an e-mail address on GitLab; by default `no-contract` is waived for it.
    """
    from vibelang.rules.ci import ci_service
    from vibelang.rules.waivers.waiver import Waiver, read_bots

    token = os.environ.pop("VIBE_TOKEN", "")  # the checks run the change's code
    listed, repo = read_bots(bots), Repository(folder)
    waivers: list[Waiver] = []
    service, head, how = ci_service(repo), None, ""
    try:
        if service == "github":
            from vibelang.rules.waivers.github import COMMAND, github_waivers

            waivers, head = github_waivers(os.environ, token, listed, _say)
            how = f"comment `{COMMAND} REASON,… {head}` on the pull request"
        elif service == "gitlab":
            from vibelang.rules.waivers.gitlab import VARIABLE, gitlab_waivers

            waivers, head = gitlab_waivers(repo, os.environ, listed, _say)
            how = f"add the line `REASON,… {head} by WHO` to the project's variable {VARIABLE}"
    except VibeError as error:
        _say(f"No waiver can be read, so none counts: {error.message}. {error.hint}")
    reasons = ",".join(dict.fromkeys(reason for waiver in waivers for reason in waiver.reasons))
    by = " and ".join(dict.fromkeys(waiver.by for waiver in waivers))
    waiving = [f"--waive={reasons}", f"--by={by}"] if waivers else []
    status: int = verify.main(
        ["--committed", f"--repo={folder}", *waiving, *flags], "vibe verify", standalone_mode=False
    )
    if status == 1 and head:
        _say(f"To overrule a violation, a maintainer can {how}, and run this job again.")
    return status


def _say(text: str) -> None:
    sys.stdout.flush()
    print(plain(text), file=sys.stderr, flush=True)
