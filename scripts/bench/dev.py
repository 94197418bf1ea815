"""Starts `weir dev` and `weir console`, and calls them."""

import contextlib
import http.client
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

WEIR_BIN = os.environ.get("WEIR_BIN", "target/release/weir")


class Reply(NamedTuple):
    text: str
    headers: http.client.HTTPMessage


class Server(NamedTuple):
    address: str
    cookie: str = ""

    def call(
        self, method: str, path: str, body: str | None = None, also: int = 200
    ) -> Reply:
        """Ends the program unless the status is a success, or `also`."""
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request(method, path, body, {"cookie": self.cookie})
            response = connection.getresponse()
            text = response.read().decode()
        if response.status not in (200, 201, also):
            sys.exit(f"{method} {path} answered {response.status}:\n{text[:2000]}")
        return Reply(text, response.headers)


@contextlib.contextmanager
def serving(*arguments: str) -> Iterator[SplitResult]:
    """Runs `weir` on a free port, with none of the user's settings, and gives the first address that it prints."""
    command = [WEIR_BIN, *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=PIPE, text=True, env={}) as process:
        try:
            printed = (
                re.search(r"http://127\S+", line) for line in process.stdout or []
            )
            url = next(filter(None, printed), None)
            if not url:
                sys.exit(f"{' '.join(command)} did not start")
            yield urlsplit(url[0])
        finally:
            process.kill()


@contextlib.contextmanager
def dev(data: Path, now: datetime) -> Iterator[Server]:
    clock = f"--manual-clock={now:%Y-%m-%dT%H:%M:%S}Z"
    with serving("dev", f"--data={data}", clock, "--manual-stream") as url:
        yield Server(url.netloc)


@contextlib.contextmanager
def console(weir: Server) -> Iterator[Server]:
    """A `weir console` for that server, entered by its one-time link."""
    with serving("console", f"--url=http://{weir.address}") as url:
        reply = Server(url.netloc).call("GET", f"/?{url.query}")
        yield Server(url.netloc, reply.headers["set-cookie"].split(";")[0])
