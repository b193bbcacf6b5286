"""The `--format` and `--output` flags. What acts on them is in `destinations`, which is loaded only on use."""

from collections.abc import Callable, Sequence

import click

from vibelang.cli.options import F

ORDER = "vibe.order"


class Reporting(click.Command):
    """It notes the order of its flags, since an `--output` belongs to the `--format` before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(word.startswith("--format") for word in args):
            ctx.meta[ORDER] = [parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2]]
        return super().parse_args(ctx, args)


def format_options(choices: Sequence[str]) -> Callable[[F], F]:
    form = click.option(
        "--format",
        "forms",
        multiple=True,
        type=click.Choice(choices, case_sensitive=False),
        help="The report's format. Give it again for several.",
    )
    output = click.option(
        "--output",
        "outputs",
        multiple=True,
        type=click.Path(dir_okay=False, readable=False, allow_dash=True),
        help="Write the --format before it to this file.",
    )
    return lambda command: form(output(command))
