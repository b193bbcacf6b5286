"""The JSON Schemas of what other programs read and write. `make schemas` runs this module."""

import sys
from pathlib import Path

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
    return {f"{name}.schema.json": to_json(dialect | schema, indent=2) + "\n" for name, schema in documents.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
