"""`{prompt}`, `{promptFile}` and `{repo}` in an executor command.

Each becomes a reference to an environment variable, quoted to suit its place. So the shell never parses the text.
"""

import re

VARIABLES = {"{prompt}": "VIBE_PROMPT", "{promptFile}": "VIBE_PROMPT_FILE", "{repo}": "VIBE_REPO"}
_PIECE = r"\$\{\w+\}|\{(?:prompt|promptFile|repo)\}|\$\(|."
_QUOTED = {"'": "'\"${{{}}}\"'", '"': "${{{}}}"}


def expand(command: str) -> tuple[str, set[str]]:
    """The command for `sh`, and the placeholders that it uses."""
    pieces: list[str] = []
    used = set()
    inside = [""]  # what is open: a quote, a backtick, a bracket or a comment
    escaped = False
    for piece in re.findall(_PIECE, command, re.DOTALL):
        where = inside[-1]
        if escaped:
            escaped = False
        elif where == "#":
            inside = inside[:-1] if piece == "\n" else inside
        elif piece in VARIABLES:
            used.add(piece)
            piece = _QUOTED.get(where, '"${{{}}}"').format(VARIABLES[piece])
        elif piece == {"(": ")"}.get(where, where):
            inside.pop()
        elif where == "'":
            pass
        elif piece == "\\":
            escaped = True
        elif piece in ("$(", "`") or (where != '"' and piece in ("(", '"', "'")):
            inside.append(piece[-1])
        elif piece == "#" and where != '"' and (not pieces or pieces[-1].isspace()):
            inside.append(piece)
        pieces.append(piece)
    return "".join(pieces), used
