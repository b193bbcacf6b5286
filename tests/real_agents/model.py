"""A scripted model on loopback. It speaks just enough of four services' protocols."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


class Say(NamedTuple):
    text: str


class Use(NamedTuple):
    tool: str
    input: dict | str


class Refuse(NamedTuple):
    """The answer to this request and to all later ones."""

    status: int
    message: str
    details: dict | None = None
    headers: tuple = ()


class Model(ThreadingHTTPServer):
    """Each request gets the next step of `script`. `requests` keeps their bodies, as JSON text."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, daemon=True).start()

    def next_step(self, body):
        self.requests.append(body)
        if not self.script:
            return Refuse(400, "the script has run out")
        return self.script[0] if isinstance(self.script[0], Refuse) else self.script.pop(0)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        path = self.path.partition("?")[0]
        protocol = next((events for ending, events in _PROTOCOLS.items() if path.endswith(ending)), None)
        step = self.server.next_step(body) if protocol else Refuse(404, "no such path")
        if isinstance(step, Refuse):
            error = {"type": "error", "code": step.status, "message": step.message, **(step.details or {})}
            self._send(step.status, "application/json", json.dumps({"type": "error", "error": error}), step.headers)
            return
        events = protocol(step, f"call_{len(self.server.requests)}")
        self._send(200, "text/event-stream", "".join(map(_frame, events)))

    def log_message(self, *_):
        pass

    def _send(self, status, kind, text, headers=()):
        self.send_response(status)
        for name, value in (("Content-Type", kind), ("Content-Length", len(text.encode())), *headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _anthropic(step, name):
    if isinstance(step, Say):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}, "end_turn"
    else:
        block = {"type": "tool_use", "id": name, "name": step.tool, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(step.input)}, "tool_use"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _responses(step, name):
    if isinstance(step, Say):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]}
    elif isinstance(step.input, str):
        item = {"type": "custom_tool_call", "call_id": name, "name": step.tool, "input": step.input}
    else:
        item = {"type": "function_call", "call_id": name, "name": step.tool, "arguments": json.dumps(step.input)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name, "usage": usage}}


def _gemini(step, name):
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    if isinstance(step, Say):
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": step.text[:3]}]}}]}
    part = (
        {"text": step.text[3:]} if isinstance(step, Say) else {"functionCall": {"name": step.tool, "args": step.input}}
    )
    candidate = {"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}
    yield {"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": sum(usage.values())}}


def _chat(step, name):
    if isinstance(step, Say):
        delta, stop = {"content": step.text}, "stop"
    else:
        function = {"name": step.tool, "arguments": json.dumps(step.input)}
        delta, stop = {"tool_calls": [{"index": 0, "id": name, "type": "function", "function": function}]}, "tool_calls"
    choice = {"index": 0, "finish_reason": stop, "delta": {"role": "assistant", **delta}}
    yield {
        "id": name,
        "choices": [choice],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }
    yield "[DONE]"


_PROTOCOLS = {
    "/messages": _anthropic,
    "/responses": _responses,
    ":streamGenerateContent": _gemini,
    "/chat/completions": _chat,
}
