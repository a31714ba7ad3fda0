"""A scripted model behind OpenAI's Responses API, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 400},
    "output_tokens": 50,
    "output_tokens_details": {"reasoning_tokens": 20},
    "total_tokens": 1050,
}


def say(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def shell(command, **options):
    return {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": command} | options)}


def refusal(status, message, code=None):
    return status, {"error": {"message": message, "type": code, "code": code}}


class Model(ThreadingHTTPServer):
    """Answers each request with the next of `turns`: a list of items, a refusal, or a function that gives either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.turns, self.requests, self.keys, self.strays = [], [], [], []
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def next_turn(self, request):
        """The script starts over after its end."""
        turn = self.turns[len(self.requests) % len(self.turns)]
        self.requests.append(request)
        return turn(request) if callable(turn) else turn

    def tool_outputs(self):
        return [str(item["output"]) for item in self.requests[-1]["input"] if "output" in item]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if not self.path.partition("?")[0].endswith("/v1/responses"):
            return self.do_GET()
        self.server.keys.append(self.headers["Authorization"])
        turn = self.server.next_turn(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if isinstance(turn, tuple):
            return self.answer(turn[0], "application/json", json.dumps(turn[1]))
        name = f"r{len(self.server.requests)}"
        events = [{"type": "response.created", "response": {"id": name}}]
        for number, item in enumerate(turn):
            if item["type"].startswith("response."):
                events.append(item)
                break
            ids = {"id": f"{name}_{number}", "call_id": f"call_{name}_{number}"}
            events.append({"type": "response.output_item.done", "item": item | ids})
        else:
            events.append({"type": "response.completed", "response": {"id": name, "usage": USAGE}})
        return self.answer(200, "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events))

    def do_GET(self):
        """Also what comes when this server is the proxy."""
        self.server.strays.append(self.path)
        self.answer(404, "text/plain", "no such page")

    do_CONNECT = do_GET

    def answer(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
