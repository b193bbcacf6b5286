"""What to offer at the cursor: keywords, paths, names and the project's commands."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from vibelang.diagnostics import Span
from vibelang.lsp.files import Files
from vibelang.lsp.hover import rule_documentation
from vibelang.lsp.snippets import WHOLE_CHANGE, Phrase, phrases
from vibelang.lsp.view import View
from vibelang.syntax.place import Place, place_at
from vibelang.syntax.strings import quote, unquote

MAX_ITEMS = 100
_ASK_AGAIN = types.Command("Suggest", "editor.action.triggerSuggest")


def completions(view: View, offset: int, *, snippets: bool = False, reopens: bool = False) -> types.CompletionList:
    """`reopens` is for an editor that can be told to show the list again, after a folder or inside new quotes."""
    place = place_at(view.buffer.file.document, offset)
    found = _in_string(view, place) if place.quote else _keywords(view, place, snippets)
    items = list(islice(found, MAX_ITEMS + 1))
    for number, item in enumerate(items):
        item.sort_text = f"{number:03}"
        if reopens and item.text_edit and item.text_edit.new_text.endswith(("/", '"$1"')):
            item.command = _ASK_AGAIN
    return types.CompletionList(len(items) > MAX_ITEMS or not view.is_surveyed, items[:MAX_ITEMS])


def _keywords(view: View, place: Place, snippets: bool) -> Iterator[types.CompletionItem]:
    offered = phrases(place.forms)
    if snippets and any(phrase.rule == "change" for phrase in offered):
        offered.insert(0, Phrase("change", "change, with every part", "", WHOLE_CHANGE))
    where = view.buffer.range(place.typed)
    for phrase in offered:
        yield types.CompletionItem(
            phrase.label,
            kind=Kind.Keyword if phrase.plain else Kind.Snippet,
            documentation=rule_documentation(phrase.rule),
            insert_text_format=types.InsertTextFormat.Snippet if snippets else types.InsertTextFormat.PlainText,
            text_edit=types.TextEdit(where, phrase.snippet if snippets else phrase.plain),
        )


def _in_string(view: View, place: Place) -> Iterable[types.CompletionItem]:
    roles = place.string_roles
    if roles & {"pattern", "path"}:
        return _paths(view, place, view.files) if view.files else ()
    if "command" in roles:
        return _whole_strings(view, place, view.scripts, Kind.Function)
    if "item_name" in roles and any(form.slots[0].repeats for form in place.forms if form.slots):
        return _whole_strings(view, place, _item_names(view, place), Kind.Reference)
    if "title" in roles:
        return _whole_strings(view, place, _titles(view, place), Kind.Reference)
    return ()


def _paths(view: View, place: Place, files: Files) -> Iterator[types.CompletionItem]:
    written = view.buffer.source.text[place.typed.start : place.typed.end]
    stem, brace, choices = written.rpartition("{")
    path = stem + choices.rpartition(",")[2] if brace and "}" not in choices else written
    folder, slash, start = path.replace("\\", "/").removeprefix("./").rpartition("/")
    folder = unquote(f'"{folder}{slash}"', is_path=True)
    if not written.endswith(start):
        return
    ignored = "path" in place.string_roles or any(form.rule == "forbid" for form in place.forms)
    names = list(islice(files.beneath(folder, ignored=ignored), MAX_ITEMS))
    if len(names) == MAX_ITEMS:  # too many to leave the sifting to the editor
        names = list(islice(files.beneath(folder, start, ignored=ignored), MAX_ITEMS + 1))
    if folder and "*" not in folder and "pattern" in place.string_roles:
        names.insert(0, "**")
    where = view.buffer.range(Span(place.typed.end - len(start), place.typed.end))
    for name in filter(str.isprintable, names):
        kind = Kind.Folder if name.endswith("/") else Kind.File
        yield types.CompletionItem(name, kind=kind, text_edit=types.TextEdit(where, _escaped(name, place)))


def _whole_strings(view: View, place: Place, details: Mapping[str, str], kind: Kind) -> Iterator[types.CompletionItem]:
    where = view.buffer.range(place.typed)
    typed = view.buffer.source.text[place.typed.start : place.typed.end].casefold()
    for text, detail in details.items():
        if text.isprintable() and (len(details) <= MAX_ITEMS or typed in text.casefold()):
            edit = types.TextEdit(where, _escaped(text, place))
            yield types.CompletionItem(text, kind=kind, detail=detail, text_edit=edit)


def _item_names(view: View, place: Place) -> dict[str, str]:
    """Those of the other items of the same change."""
    declarations = view.buffer.file.declarations[place.declaration : place.declaration + 1]
    items = (item for each in declarations for block in each.clause.clauses for item in block.clauses)
    return {
        value.text: " ".join(part.raw for part in item.head)
        for item in items
        if not item.span.start <= place.typed.start <= item.span.end
        for option in item.clauses
        if option.kind == "name"
        for value in option.values
    }


def _titles(view: View, place: Place) -> dict[str, str]:
    own = view.buffer.file.declarations[place.declaration : place.declaration + 1]
    return {
        each.contract.plan.title: buffer.name
        for buffer in (view.buffer, *view.others)
        for each in buffer.file.declarations
        if not each.is_policy and each not in own
    }


def _escaped(text: str, place: Place) -> str:
    inside = quote(text)[1:-1]
    return inside.replace("'", "\\'") if place.quote == "'" else inside
