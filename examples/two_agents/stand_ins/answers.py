"""What both SCRIPTED STAND-INS know by heart: for each module, a right version and a hasty one."""

import re
import sys
from pathlib import Path

VERSIONS = {
    "initials": (
        'def initials(name):\n    return "".join(word[0] for word in name.split()).upper()\n',
        'def initials(name):\n    return "".join(word[0] for word in name.split(" ")).upper()\n',
    ),
    "slug": (
        'import re\n\n\ndef slug(title):\n    return "-".join(re.findall(r"\\w+", title.lower()))\n',
        'def slug(title):\n    return "-".join(title.lower().split())\n',
    ),
    "shorten": (
        'def shorten(text, width):\n    return text if len(text) <= width else text[: width - 1] + "~"\n',
        'def shorten(text, width):\n    return text[: width - 1] + "~"\n',
    ),
}
PROMPT = sys.stdin.read()
IS_RETRY = "## The last attempt" in PROMPT


def write_module(*, hastily: bool) -> None:
    name = re.findall(r"`textkit\.(\w+)\.", PROMPT)[0]
    Path(f"textkit/{name}.py").write_text(VERSIONS[name][hastily])
    print(f"(stand-in) I wrote textkit/{name}.py.")
