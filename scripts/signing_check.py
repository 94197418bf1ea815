"""Runs the manual's curl line and the curl example against a loopback server that checks SigV4.

Each runs with and without a session token.
"""

import hashlib
import hmac
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

ROOT = Path(__file__).parent.parent
REGION = "eu-north-1"
SECRET = "dummy-secret"
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=dummy/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Gateway(BaseHTTPRequestHandler):
    token: str | None = None

    def do_POST(self) -> None:
        fault = self.fault(self.rfile.read(int(self.headers["Content-Length"])))
        reply = (fault or '{"lease": "accepted"}').encode()
        self.send_response(403 if fault else 200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def fault(self, body: bytes) -> str | None:
        parts = AUTHORIZATION.fullmatch(self.headers.get("Authorization", ""))
        if not parts:
            return "the request is not signed"
        scope, signed, signature = parts.groups()
        time = self.headers.get("X-Amz-Date", "")
        if scope != f"{time[:8]}/{REGION}/execute-api/aws4_request":
            return f"the scope is {scope}"
        if self.headers.get("X-Amz-Security-Token") != self.token:
            return "the session token is wrong"
        names = signed.split(";")
        if unsent := [name for name in names if name not in self.headers]:
            return f"signed but not sent: {unsent}"

        headers = "".join(f"{name}:{self.headers[name].strip()}\n" for name in names)
        request = f"POST\n{self.path}\n\n{headers}\n{signed}\n{sha256(body)}"
        text = f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{sha256(request.encode())}"
        digest = f"AWS4{SECRET}".encode()
        for part in [*scope.split("/"), text]:
            digest = hmac.digest(digest, part.encode(), "sha256")
        return None if digest.hex() == signature else "the signature is wrong"

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the access log out of the report."""


def manual_line() -> str:
    manual = (ROOT / "docs/deploying.md").read_text(encoding="utf-8")
    return manual[manual.index("\ncurl ") :].partition("```")[0]


def main() -> int:
    server = HTTPServer(("127.0.0.1", 0), Gateway)
    Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    arguments = [f"{url}/v1/default", "alice"]
    clients = [
        ("deploying.md", ["sh", "-c", manual_line()], "accepted"),
        ("client.sh", ["bash", "client.sh", *arguments], "settled"),
    ]
    failures = 0
    for token in (None, "dummy/token+="):
        Gateway.token = token
        environment = {
            "PATH": os.environ["PATH"],
            "API_URL": url,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": SECRET,
        } | ({"AWS_SESSION_TOKEN": token} if token else {})
        for name, command, success in clients:
            run = subprocess.run(
                command,
                cwd=ROOT / "examples/curl",
                env=environment,
                capture_output=True,
                text=True,
                timeout=60,
                check=False,
            )
            passed = run.returncode == 0 and success in run.stdout
            failures += not passed
            outcome = "ok" if passed else f"FAILED\n{run.stdout}\n{run.stderr}"
            print(f"{name}, {'with' if token else 'without'} a token: {outcome}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
