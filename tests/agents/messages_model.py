"""A scripted model behind the Messages API, on loopback, that streams as Claude Code expects."""

import json
import uuid
from http.server import BaseHTTPRequestHandler

from mock_server import MockServer

USAGE = {"input_tokens": 12, "cache_read_input_tokens": 4000, "cache_creation_input_tokens": 0, "output_tokens": 80}


def tool(name, **given):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:20]}", "name": name, "input": given}


def turn_of(request):
    return sum(message["role"] == "assistant" for message in request["messages"])


def refusal(status, kind, message):
    return status, {"type": "error", "error": {"type": kind, "message": message}}


class MessagesModel(MockServer):
    """`answer` goes from a request to a list of texts and tool calls, or to a `refusal`."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.url = self.url.removesuffix("/v1")

    def says(self, *turns):
        self.answer = lambda request: turns[min(turn_of(request), len(turns) - 1)]

    def heard(self):
        return json.dumps(self.requests)


def _events(blocks, model):
    message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": model, "content": [], "usage": USAGE}
    yield "message_start", {"message": message | {"type": "message"}}
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            start, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": block}
        else:
            start, delta = (
                block | {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        yield "content_block_start", {"index": index, "content_block": start}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    reason = "end_turn" if all(isinstance(block, str) for block in blocks) else "tool_use"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": USAGE}
    yield "message_stop", {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        self.server.requests.append(request)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        answer = self.server.answer(request)
        if isinstance(answer, tuple):
            status, kind, body = answer[0], "application/json", json.dumps(answer[1])
        else:
            events = _events(answer, request.get("model", "m"))
            body = "".join(f"event: {name}\ndata: {json.dumps(data | {'type': name})}\n\n" for name, data in events)
            status, kind = 200, "text/event-stream"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
