"""The requests that the server answers. Each handler finds the buffer, asks one module, and returns the answer."""

from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from vibelang._version import __version__
from vibelang.diagnostics import VibeError
from vibelang.lsp import names, outline
from vibelang.lsp.completion import completions
from vibelang.lsp.hover import hover, inlay_hints
from vibelang.lsp.problems import quick_fixes
from vibelang.lsp.view import View
from vibelang.lsp.workspace import Workspace

Answer = Callable[[View, Any], object]


class Refused(JsonRpcException):
    """The editor shows its message."""

    CODE = types.LSPErrorCodes.RequestFailed.value


def build_server(find_root: Callable[[str], str]) -> LanguageServer:
    # Whole texts, since pygls would apply a partial change to lines that end at U+2028.
    server = LanguageServer("vibe", __version__, types.TextDocumentSyncKind.Full)
    workspace = Workspace(server, find_root)
    _follow_buffers(server, workspace)
    _answer_requests(server, workspace)
    return server


def _follow_buffers(server: LanguageServer, workspace: Workspace) -> None:
    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        workspace.open(params.text_document.uri, params.text_document.text, params.text_document.version)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        for change in params.content_changes[-1:]:
            workspace.change(params.text_document.uri, change.text, params.text_document.version)

    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(lambda params: workspace.close(params.text_document.uri))
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(lambda params: workspace.refresh())
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(lambda params: workspace.refresh())


def _answer_requests(server: LanguageServer, workspace: Workspace) -> None:
    def on(
        method: str, answer: Answer, options: object = None, view_of: Callable[[str], View | None] = workspace.view
    ) -> None:
        def handler(params: Any) -> object:
            view = view_of(params.text_document.uri)
            try:
                return view and answer(view, params)
            except VibeError as error:
                raise Refused(error.message) from None

        registered = server.feature(method, options)(handler)
        if view_of == workspace.surveyed_view:  # counting files must hold up no other request
            server.thread()(registered)

    def complete(view: View, params: types.CompletionParams) -> types.CompletionList:
        wishes = server.client_capabilities
        completion = wishes.text_document and wishes.text_document.completion
        snippets = completion and completion.completion_item and completion.completion_item.snippet_support
        reopens = isinstance(wishes.experimental, dict) and bool(wishes.experimental.get("triggerSuggest"))
        return completions(view, _cursor(view, params), snippets=bool(snippets), reopens=reopens)

    def fixes(view: View, params: types.CodeActionParams) -> list[types.CodeAction]:
        is_wanted = not params.context.only or types.CodeActionKind.QuickFix in params.context.only
        return quick_fixes(view.buffer, workspace.problems(view.buffer.uri), params.range) if is_wanted else []

    on(types.TEXT_DOCUMENT_COMPLETION, complete, types.CompletionOptions(trigger_characters=['"', "'", "/"]))
    on(types.TEXT_DOCUMENT_CODE_ACTION, fixes, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
    counting, current = workspace.surveyed_view, workspace.current_view
    on(types.TEXT_DOCUMENT_HOVER, lambda view, params: hover(view, _cursor(view, params)), view_of=counting)
    on(types.TEXT_DOCUMENT_INLAY_HINT, lambda view, params: list(inlay_hints(view, params.range)), view_of=counting)
    on(types.TEXT_DOCUMENT_DEFINITION, _definition, view_of=current)
    on(types.TEXT_DOCUMENT_REFERENCES, _references, view_of=current)
    on(types.TEXT_DOCUMENT_PREPARE_RENAME, _prepare_rename)
    on(types.TEXT_DOCUMENT_RENAME, _rename, view_of=current)
    on(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, lambda view, _: outline.symbols(view.buffer))
    on(types.TEXT_DOCUMENT_FOLDING_RANGE, lambda view, _: outline.folds(view.buffer))
    on(types.TEXT_DOCUMENT_FORMATTING, lambda view, _: outline.formatting(view.buffer))
    legend = types.SemanticTokensLegend(outline.TOKEN_TYPES, [])
    on(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lambda view, _: outline.semantic_tokens(view.buffer), legend)


def _cursor(view: View, params: Any) -> int:
    return view.buffer.offset(params.position)


def _definition(view: View, params: types.DefinitionParams) -> list[types.Location]:
    return [each.location for each in names.mentions_like(view, _cursor(view, params)) if each.is_definition]


def _references(view: View, params: types.ReferenceParams) -> list[types.Location]:
    found = names.mentions_like(view, _cursor(view, params))
    return [each.location for each in found if params.context.include_declaration or not each.is_definition]


def _prepare_rename(view: View, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
    found = names.mention_at(view.buffer, _cursor(view, params))
    return types.PrepareRenamePlaceholder(found.location.range, found.value.text) if found else None


def _rename(view: View, params: types.RenameParams) -> types.WorkspaceEdit | None:
    return names.rename(view, _cursor(view, params), params.new_name)
