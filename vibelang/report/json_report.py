"""JSON for other programs."""

from vibelang.model.base import to_json


def render_json(document: object) -> str:
    """A CI runner reads the log too, and obeys `##[` anywhere in it. To a JSON reader the escape is the same text."""
    return to_json(document, indent=2).replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[") + "\n"
