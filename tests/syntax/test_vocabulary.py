import pytest
from hypothesis import given, settings

from tests.syntax.vibefiles import any_texts, token_lists
from vibelang.compiler.vibefile import all_errors, compile_source
from vibelang.diagnostics import Source
from vibelang.syntax.parser import parse
from vibelang.syntax.place import place_at
from vibelang.syntax.vocabulary import TOP, fixed_tokens, keywords, rules

WITH_KEYWORDS = [name for name, rule in rules().items() if any(s.words for form in rule.forms for s in form.slots)]


def test_the_keywords_are_those_of_the_lexer():
    assert set(keywords()) == set(fixed_tokens().values()) - {"{", "}"}


def surroundings(rule=TOP, before="", after=""):
    """An empty block of every rule that has one, as the text before and after its inside."""
    yield before, after
    for name in rules()[rule].inner:
        if rules()[name].inner:
            slots = rules()[name].forms[0].slots
            head = " ".join(slot.words[0] if slot.words else '"a"' if slot.is_string else "1" for slot in slots)
            yield from surroundings(name, f"{before} {head} {{ ", f" }} {after}")


@pytest.mark.parametrize("name", WITH_KEYWORDS)
def test_every_clause_has_a_meaning_and_an_example_that_uses_it(name):
    rule = rules()[name]
    documents = (parse(Source("", f"{before}{rule.example}{after}"), repair=False) for before, after in surroundings())
    assert rule.meaning.endswith(".")
    assert name in (clause.kind for each in documents for top in each.declarations for clause in top.walk())


@settings(max_examples=40)
@given(token_lists)
def test_whatever_the_grammar_takes_next_is_offered(tokens):
    tokens = tokens[:60]
    document = parse(Source("", " ".join(tokens)))
    offset = 0
    for token in tokens:
        if token.isalpha():
            assert token in {
                word for form in place_at(document, offset).forms for s in form.slots[:1] for word in s.words
            }
        elif token[0] in "\"'":
            assert place_at(document, offset + 1).string_roles
        offset += len(token) + 1


@settings(max_examples=300)
@given(any_texts)
def test_any_text_has_a_place_at_its_end_and_errors_inside_it(text):
    file = compile_source(source := Source("a.vibe", text))
    assert place_at(file.document, len(source.text)).typed.end == len(source.text)
    assert all(0 <= error.span.start <= error.span.end <= len(source.text) for error in all_errors([file]))
