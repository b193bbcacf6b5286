"""A draft is a Vibefile that compiles."""

from collections.abc import Sequence

from msgspec import Struct

from vibelang.compiler.vibefile import Vibefile, all_errors, compile_source
from vibelang.compiler.vibefile_text import Annotated, vibefile_text
from vibelang.diagnostics import CompileError, Source, VibeError
from vibelang.drafting.comments import with_comments_of
from vibelang.drafting.setting import Setting
from vibelang.syntax.encoding import MAX_BYTES


class Draft(Struct, frozen=True):
    text: str
    name: str
    """What its file is named after."""
    is_models: bool
    """A model wrote some of it, so it binds nothing until a person agrees."""
    command: tuple[str, ...] = ("run",)
    """The command of vibe's that takes it next, and its flags."""


def compose(
    changes: Sequence[Annotated],
    setting: Setting,
    heading: str = "",
    *,
    is_models: bool = False,
    old: Vibefile | None = None,
) -> Draft:
    text = vibefile_text(changes, heading)
    if old:
        text = with_comments_of(old.document, text)
    text = text.encode(errors="replace").decode()  # a file's name need not be UTF-8
    if len(text.encode()) > MAX_BYTES:
        raise VibeError("the draft is over 1 MiB, the limit of a Vibefile", "Draft fewer changes at once.")
    if errors := all_errors([compile_source(Source("draft", text))], lambda: setting.taken):
        raise CompileError(errors, "Nothing was written.")
    return Draft(text, changes[0].plan.title, is_models)
