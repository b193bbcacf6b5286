import json
import runpy
import subprocess
import tomllib

from tests.lsp.editor import Editor
from tests.sandbox import PROJECT
from vibelang._version import __version__

EDITORS = PROJECT / "editors"


def test_the_keyword_lists_and_snippets_are_current():
    for path, text in runpy.run_path(str(EDITORS / "generate.py"))["generated"]().items():
        assert (EDITORS / path).read_text() == text, "run: .venv/bin/python editors/generate.py"


def test_the_extension_has_the_version_of_the_package():
    assert json.loads((EDITORS / "vscode/package.json").read_text())["version"] == __version__


def test_the_configuration_of_helix_starts_the_server(box):
    settings = tomllib.loads((EDITORS / "helix/languages.toml").read_text())
    (language,) = settings["language"]
    (server,) = (settings["language-server"][name] for name in language["language-servers"])
    assert (language["file-types"], server["command"]) == (["vibe"], "vibe")
    editor = Editor(box, process=box.spawn(*server["args"], stdin=subprocess.PIPE))
    assert editor.write("chnage")[0]["code"] == "misspelt-keyword"
