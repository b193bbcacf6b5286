"""The lines of a commit message that speak of contracts."""

import re
from unicodedata import normalize

CHANGE = "Vibe-Change"
VERIFIED = "Vibe-Verified"


def named_slugs(message: str) -> list[str]:
    """A line counts anywhere in a message, since squash merges move and indent it."""
    found = re.findall(rf"(?im)^[ \t*>-]*{CHANGE}:[ \t]*(\S+)[ \t\r]*$", message)
    return list(dict.fromkeys(normalize("NFC", slug.lower()) for slug in found))


def is_verified(message: str) -> bool:
    return re.search(rf"(?im)^[ \t*>-]*{VERIFIED}:", message) is not None
