"""Brings the editors' keyword lists and snippets in step with the grammar: `python editors/generate.py`."""

import json
import re
from pathlib import Path

from vibelang.lsp.snippets import WHOLE_CHANGE
from vibelang.syntax.vocabulary import TOP, keywords, rules

FOLDER = Path(__file__).parent
TEXTMATE = "vscode/syntaxes/vibe.tmLanguage.json"
SNIPPETS = "vscode/snippets/vibe.json"
VIM = "nvim/syntax/vibe.vim"


def generated() -> dict[str, str]:
    """The text that each file should have. All but the keywords of a grammar is edited by hand."""
    any_keyword = "|".join(keywords())
    textmate = json.loads((FOLDER / TEXTMATE).read_text())
    textmate["repository"]["keyword"]["match"] = rf"(?<![\w-])(?:{any_keyword})(?![\w-])"
    # `syntax keyword` would read `contains` as one of its own options.
    vim_rule = rf"syntax match vibeKeyword /\v<%({any_keyword})>/"
    return {
        TEXTMATE: _json(textmate),
        SNIPPETS: _json(_snippets()),
        VIM: re.sub(r"(?m)^syntax match vibeKeyword .*", lambda _: vim_rule, (FOLDER / VIM).read_text()),
    }


def _snippets() -> dict[str, object]:
    """Whole declarations. The server has a snippet for every other clause, and offers it only where it fits."""
    found: dict[str, object] = {"A whole change": {"prefix": "vibe-change", "body": WHOLE_CHANGE.split("\n")}}
    for name in rules()[TOP].inner:
        body = re.sub(r"[$\\]", r"\\\g<0>", rules()[name].example)
        found.setdefault(f"A whole {name}", {"prefix": f"vibe-{name}", "body": [body]})
    return found


def _json(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"


if __name__ == "__main__":
    for path, text in generated().items():
        (FOLDER / path).write_text(text)
