"""The JSON Schemas of what other programs read and write. `make schemas` runs this module."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from vibelang.model.base import to_json
from vibelang.model.config import Config
from vibelang.model.plan import PlanDocument
from vibelang.model.verdict import NoVerdict, Verdict


def schemas() -> dict[str, str]:
    """The text of each, by its file name."""
    documents = {
        "plan": msgspec.json.schema(PlanDocument),
        "config": msgspec.json.schema(Config),
        "verdict": msgspec.json.schema(Verdict),
        "no-verdict": msgspec.json.schema(NoVerdict),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": to_json(dialect | _steady(schema), indent=2) + "\n" for name, schema in documents.items()
    }


def _steady(part: Any) -> Any:
    """Versions of msgspec list the choices of a union in different orders."""
    if isinstance(part, list):
        return [_steady(each) for each in part]
    if not isinstance(part, dict):
        return part
    return {key: sorted(_steady(each), key=to_json) if key == "anyOf" else _steady(each) for key, each in part.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
