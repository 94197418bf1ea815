"""Times the shipped acquire function from its process's start to its first decision, as Lambda would run it."""

import json
import re
import subprocess
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any


def first_decision(bootstrap: Path, environment: dict[str, str]) -> dict[str, Any]:
    event = json.loads(Path("events/gateway-acquire.json").read_text())
    event |= {
        "body": json.dumps({"entity": "key-0", "resource": "chat"}),
        "isBase64Encoded": False,
    }
    event["pathParameters"]["namespace"] = "default"
    answered: dict[str, Any] = {}

    class RuntimeApi(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Lambda-Runtime-Aws-Request-Id", "first")
            self.send_header(
                "Lambda-Runtime-Deadline-Ms", str(round(time.time() * 1000) + 10_000)
            )
            self.send_header(
                "Lambda-Runtime-Invoked-Function-Arn",
                "arn:aws:lambda:us-east-1:0:function:acquire",
            )
            self.end_headers()
            self.wfile.write(json.dumps(event).encode())

        def do_POST(self) -> None:
            reply, at = (
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                time.time(),
            )
            peak = re.findall(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            )[0]
            answered.update(
                at=at,
                admitted=reply.get("statusCode") == 201,
                peak_mb=int(peak) * 1024 / 1e6,
            )

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), RuntimeApi) as server:
        server.timeout = 10
        lambda_variables = {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": "acquire",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "WEIR_TABLE": "weir-local-table",
        }
        began = time.time()
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            [bootstrap], env=environment | lambda_variables, stdout=quiet, stderr=quiet
        ) as process:
            try:
                server.handle_request()
                server.handle_request()
            finally:
                process.kill()
    if not answered:
        raise RuntimeError(f"{bootstrap} gave no answer")
    return answered | {"began": began}
