"""A chat server on loopback that answers as a test tells it to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RAISED = '{"findings": [{"message": "SQL injection in RUNQUERY"}]}'
CLEAN = '{"findings": []}'
AT_ONCE = {"retry-after-ms": "1"}


def completion(content, finish="stop", model="m-1", tokens=10, **message):
    choice = {"message": {"role": "assistant", "content": content} | message, "finish_reason": finish}
    return 200, {"model": model, "choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 2}}, {}


def perfect(text):
    return completion(RAISED if "raw" in text else CLEAN)


class MockServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = perfect  # from the last message to (status, body, headers)
        self.requests, self.headers, self.paths = [], [], []
        self.closing = threading.Event()

    def on_safe(self, reply):
        self.answer = lambda text: reply() if "escaped" in text else perfect(text)

    def hang(self):
        self.closing.wait(60)
        return completion(CLEAN)

    def handle_error(self, request, client_address):
        """A client that was killed or timed out is part of some tests."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def _as_message(body):
    """The same answer, as the Messages API would give it."""
    if not isinstance(body, dict) or not body.get("choices"):
        return body
    [choice], usage = body["choices"], body["usage"]
    reasons = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
    reason = "refusal" if choice["message"].get("refusal") else reasons.get(choice["finish_reason"], "pause_turn")
    text = choice["message"]["content"]
    content = [{"type": "thinking", "thinking": "[]"}] + [{"type": "text", "text": text}] * (text is not None)
    usage = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
    return {"type": "message", "model": body["model"], "content": content, "stop_reason": reason, "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        self.server.requests.append(request)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        status, body, headers = self.server.answer(request.get("input") or request["messages"][-1]["content"])
        if "/messages" in self.path:
            body = _as_message(body)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
