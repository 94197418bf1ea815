"""Records which keys a function touches.

ministack enforces a role's actions and resources but ignores `dynamodb:LeadingKeys`, so a
function that strayed from its key prefixes would fail only on AWS. Its calls are therefore
relayed through here, and compared with the role afterwards.
"""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import SOMAXCONN
from threading import Thread
from typing import Any, NamedTuple

from .emulator import HOST


class Access(NamedTuple):
    action: str
    key: str | None  # None where the request does not spell out one partition key

    def fits(self, policy: Any) -> bool:
        return any(self._fits(statement) for statement in policy["Statement"])

    def _fits(self, statement: Any) -> bool:
        actions = statement["Action"]
        if isinstance(actions, str):
            actions = [actions]
        if f"dynamodb:{self.action}" not in actions:
            return False
        if "Condition" not in statement:
            return True
        keys = statement["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
        return self.key is not None and any(fnmatchcase(self.key, k) for k in keys)


class BurstServer(ThreadingHTTPServer):
    # A function makes many calls at once. Past the default of 5, the kernel drops
    # connections, and each is tried again only seconds later.
    request_queue_size = SOMAXCONN


class Wiretap:
    def __init__(self, upstream_port: int) -> None:
        self.accesses: list[Access] = []
        self.denials = 0
        wiretap = self

        class Relay(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                operation = self.headers["X-Amz-Target"].rpartition(".")[2]
                wiretap.accesses.extend(_accesses(operation, json.loads(body)))
                with closing(HTTPConnection(HOST, upstream_port)) as upstream:
                    upstream.request("POST", self.path, body, dict(self.headers))
                    response = upstream.getresponse()
                    answer = response.read()
                if b"AccessDeniedException" in answer:
                    wiretap.denials += 1
                self.send_response(response.status)
                self.send_header("Content-Type", response.headers["Content-Type"])
                self.send_header("Content-Length", str(len(answer)))
                # A function hangs up on its other calls once one has failed.
                with suppress(ConnectionError):
                    self.end_headers()
                    self.wfile.write(answer)

            def log_message(self, format: str, *args: Any) -> None:
                """Keeps the access log out of the report."""

        server = BurstServer((HOST, 0), Relay)
        self.url = f"http://{HOST}:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()


def _accesses(operation: str, request: Any) -> Iterator[Access]:
    if operation == "BatchGetItem":
        for table in request["RequestItems"].values():
            yield from (Access(operation, key["pk"]["S"]) for key in table["Keys"])
    elif operation.startswith("Transact"):
        # IAM sees a transaction as its members: Put as PutItem, and so on.
        for member in request["TransactItems"]:
            for verb, details in member.items():
                yield from _accesses(f"{verb}Item", details)
    else:
        item = request.get("Key") or request.get("Item")
        yield Access(operation, item["pk"]["S"] if item else None)
