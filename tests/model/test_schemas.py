import json

import jsonschema

from tests.sandbox import BAD_EDIT, PROJECT, vibefile
from vibelang.model.schemas import schemas


def test_the_published_schemas_are_those_of_the_models():
    published = {path.name: path.read_text() for path in (PROJECT / "spec/schemas").iterdir()}
    assert published == schemas(), "run `make schemas`"


def test_real_answers_and_the_first_configuration_are_valid(box):
    box.start(vibefile(acceptance='"by eye" run "touch left; false"')).vibe("init")
    documents = {
        "config": json.loads(box.read(".vibe/config.json")),
        "verdict": box.run(BAD_EDIT, "--json", status=1).json,
        "no-verdict": box.verify("--base", "nowhere", status=2).json,
    }
    for name, document in documents.items():
        jsonschema.validate(document, json.loads(schemas()[f"{name}.schema.json"]))
    assert list(documents["verdict"])[:5] == ["passed", "changedFiles", "violations", "commands", "manualChecks"]
