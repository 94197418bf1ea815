"""A model provider on loopback. A word in the prompt tells it what to do: `fail`, `silent`, `hang` or `break`."""

import json
import select
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = 20  # Each is one token. A stream hangs or breaks after half of them.
WORD = " hello"
OPENAI_USAGE = {
    "prompt_tokens": 1000,
    "prompt_tokens_details": {"cached_tokens": 600},
    "completion_tokens": 50,
    "total_tokens": 1050,
}
ANTHROPIC_USAGE = {
    "input_tokens": 300,
    "cache_read_input_tokens": 600,
    "cache_creation_input_tokens": 100,
    "output_tokens": 50,
}


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = 0
        self.hanging = threading.Event()
        self.resume = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.server.calls += 1
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.prompt = json.dumps(request.get("messages"))
        anthropic = "/messages" in self.path
        if "fail" in self.prompt:
            self.reply({"error": {"type": "api_error", "message": "overloaded"}}, 500)
        elif request.get("stream"):
            self.stream(self.anthropic_events() if anthropic else self.openai_events(request))
        elif "hang" in self.prompt and not self.hang():
            return
        elif "/embeddings" in self.path:
            data = [{"object": "embedding", "index": 0, "embedding": [0.5]}]
            self.reply({"object": "list", "model": "m", "data": data, "usage": {"prompt_tokens": 7, "total_tokens": 7}})
        elif "/images" in self.path:
            self.reply({"created": 1, "data": [{"b64_json": "AAAA"}]})
        elif anthropic:
            self.reply(message([{"type": "text", "text": WORD * WORDS}], ANTHROPIC_USAGE, "end_turn"))
        else:
            choice = {"index": 0, "message": {"role": "assistant", "content": WORD * WORDS}, "finish_reason": "stop"}
            self.reply({**chunk([choice]), "object": "chat.completion", "usage": OPENAI_USAGE})

    def hang(self):
        """Waits. True if the test resumed the call, and False if the proxy hung up."""
        self.server.hanging.set()
        while not self.server.resume.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                return False
        return True

    def reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if "silent" in self.prompt and not self.hang():
            return
        words = 0
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            words += WORD in json.dumps(event)
            if words == WORDS // 2 and "break" in self.prompt:
                self.wfile.write(b'data: {"error": {"message": "it broke", "code": 400}}\n\n')
                return
            if words == WORDS // 2 and "hang" in self.prompt and not self.hang():
                return
        if "/messages" not in self.path:
            self.wfile.write(b"data: [DONE]\n\n")

    def openai_events(self, request):
        for _ in range(WORDS):
            yield chunk([{"index": 0, "delta": {"content": WORD}}])
        yield chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}])
        if request.get("stream_options", {}).get("include_usage"):
            yield {**chunk([]), "usage": OPENAI_USAGE}

    def anthropic_events(self):
        yield {"type": "message_start", "message": message([], {**ANTHROPIC_USAGE, "output_tokens": 1}, None)}
        yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
        for _ in range(WORDS):
            yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": WORD}}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 50}}
        yield {"type": "message_stop"}


def chunk(choices):
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o", "choices": choices}


def message(content, usage, stop_reason):
    head = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return {**head, "content": content, "stop_reason": stop_reason, "usage": usage}
