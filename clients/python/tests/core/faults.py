"""A loopback gateway in front of a real `weir dev`, which fails as it is told to."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from weir import Weir

LOSE_REPLY = "lose the reply"
HANG = "never answer"
# API Gateway's own answers, and Weir's when its table is down.
THROTTLED = (429, "application/json", {"message": "Too Many Requests"})
FORBIDDEN = (403, "application/json", {"message": "Forbidden"})
BAD_GATEWAY = (502, "application/json", {"message": "Internal Server Error"})
TABLE_DOWN = (503, "application/problem+json", {"status": 503, "code": "unavailable", "detail": "the table is down"})


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes
    port: int


class Pause:
    """A fault that holds a request until the test lets it through."""

    def __init__(self):
        self.reached = threading.Event()
        self.go = threading.Event()


class Gateway(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Handler)
        self.dev = server
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = []
        self.seen = []
        self.authorize = lambda request: True
        self.closed = threading.Event()
        self.answered = threading.Semaphore(0)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.closed.set()
        self.shutdown()
        self.server_close()

    @property
    def routes(self):
        return [request.target.split("?")[0].rsplit("/", 1)[1] for request in self.seen]

    def client(self, **options):
        """A client of this gateway, on the server's clock."""
        weir = Weir(self.url, **options)
        weir._transport.clock = self.dev._clock
        return weir

    def wait_for_answers(self, count):
        for _ in range(count):
            assert self.answered.acquire(timeout=20)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        gateway = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Seen(self.command, self.path, self.headers, body, self.client_address[1])
        gateway.seen.append(request)
        fault = gateway.faults.pop(0) if gateway.faults else None
        if not gateway.authorize(request):
            fault = FORBIDDEN
        if isinstance(fault, tuple):
            return self.answer(fault[0], [("Content-Type", fault[1])], json.dumps(fault[2]).encode())
        if fault == HANG:
            gateway.closed.wait()
            self.close_connection = True
            return
        if isinstance(fault, Pause):
            fault.reached.set()
            fault.go.wait(20)
        upstream = HTTPConnection(gateway.dev.url.removeprefix("http://"))
        upstream.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Host"})
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if fault == LOSE_REPLY:
            self.close_connection = True
        else:
            self.answer(reply.status, reply.getheaders(), content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
        self.server.answered.release()
