"""Text to a `Document`. Any text gives one: mistakes are recorded and repaired, so that all of them show at once."""

from vibelang.diagnostics import Diagnostic, Source, Span
from vibelang.syntax.grammar import Token, Tree, UnexpectedToken, lark_parser
from vibelang.syntax.strings import unquote
from vibelang.syntax.tree import Block, Clause, Comment, Document, Keyword, Value


def parse(source: Source, *, repair: bool = True) -> Document:
    """Without `repair`, a text with a mistake gives a document with nothing in it."""
    cursor = lark_parser().parse_interactive(source.text, start="start")
    tokens: list[Token] = []
    comments = []
    for token in cursor.lexer_thread.lex(cursor.parser_state):
        if token.type == "COMMENT":
            comments.append(Comment(token.value, span_of(token)))
        else:
            tokens.append(token)
    errors: tuple[Diagnostic, ...] = ()
    guessed = False
    try:
        feed = cursor.parser_state.feed_token
        for token in tokens:
            feed(token)
        tree = cursor.feed_eof()
    except UnexpectedToken:
        if not repair:
            return Document(source, (), (), ())
        from vibelang.syntax.recovery import Recovery

        recovery = Recovery(source, tokens)
        tree = recovery.parse()
        errors, guessed = tuple(recovery.errors), recovery.guessed
    return Document(source, tuple(map(_clause, tree.children)), tuple(comments), errors, guessed)


def span_of(token: Token) -> Span:
    return Span(token.start_pos or 0, token.end_pos or 0)


def _clause(tree: Tree[Token]) -> Clause:
    head: list[Keyword | Value] = []
    clauses = []
    braces = []
    for child in tree.children:
        if isinstance(child, Token):
            if child.type in ("LBRACE", "RBRACE"):
                braces.append(span_of(child))
            else:
                head.append(Keyword(child.value, span_of(child)))
        elif braces:
            clauses.append(_clause(child))
        else:
            head.append(_value(child))
    block = Block(tuple(clauses), Span(braces[0].start, braces[1].end)) if braces else None
    return Clause(str(tree.data), tuple(head), block, Span(head[0].span.start, (block or head[-1]).span.end))


def _value(tree: Tree[Token]) -> Value:
    (token,) = tree.children
    assert isinstance(token, Token)
    role, raw = str(tree.data), token.value
    text = unquote(raw, is_path=role in ("pattern", "path")) if token.type == "STRING" else raw
    return Value(role, text, raw, span_of(token))
