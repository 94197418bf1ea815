"""Times the console's pages on a large table, and counts their calls to the API."""

import argparse
import contextlib
import html
import http.client
import http.server
import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .dev import Server, console, dev
from .large_table import fill, last_charge
from .markdown import heading, row

PAGES = {
    "Overview": "/",
    "Overview, 30 days": "/?range=30d",
    "Customers": "/customers",
    "Customers, by id": "/customers?q=key-07",
    "Customers, by name": "/customers?by=name&q=org-0700",
    "An organisation": "/customer?id=org-0003",
    "A key": "/customer?id=key-0003-0",
    "Policy": "/policy",
    "Playground": "/playground",
}
# `weir console` does not serve it, so its calls cannot be counted.
ONLY_IN_DEV = "/playground"
# The Overview's script follows this link until there is none.
READ_ON = re.compile(r'id="read-on" href="([^"]+)"')


@contextlib.contextmanager
def counting_relay(weir: Server, calls: list[str]) -> Iterator[Server]:
    """Passes each call on to `weir`, and notes it."""

    class Relay(http.server.BaseHTTPRequestHandler):
        def relay(self) -> None:
            calls.append(self.path)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with contextlib.closing(http.client.HTTPConnection(weir.address)) as onward:
                onward.request(self.command, self.path, body)
                response = onward.getresponse()
                reply = response.read()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_PUT = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Server(f"127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


def millis_to_get(server: Server, path: str) -> float:
    began = time.perf_counter()
    server.call("GET", path)
    return (time.perf_counter() - began) * 1000


def read_usage(weir: Server, path: str, patience: float) -> tuple[str, int]:
    """The seconds and the steps until the Overview's usage panel is whole."""
    began, steps = time.perf_counter(), 0
    text = weir.call("GET", path).text
    while link := READ_ON.search(text):
        if 'id="usage-failure"' in text:
            sys.exit(f"{path} could not read usage:\n{text[:2000]}")
        if time.perf_counter() - began > patience:
            return f"over {patience:.0f}", steps
        text = weir.call("GET", f"{html.unescape(link[1])}&part=usage").text
        steps += 1
    return f"{time.perf_counter() - began:.1f}", steps


def measure(data: Path, runs: int, only: str, patience: float) -> None:
    pages = {title: path for title, path in PAGES.items() if only in title}
    calls: list[str] = []
    with (
        dev(data, last_charge(data)) as weir,
        counting_relay(weir, calls) as relay,
        console(relay) as counted,
    ):
        heading("Page", f"ms (median of {runs})", "API calls")
        for title, path in pages.items():
            millis = statistics.median(millis_to_get(weir, path) for _ in range(runs))
            calls.clear()
            if path != ONLY_IN_DEV:
                counted.call("GET", path)
            row(title, f"{millis:,.0f}", len(calls) or "")
        if overviews := [title for title in pages if title.startswith("Overview")]:
            heading("Usage panel", "Seconds to finish", "Steps")
        for title in overviews:
            row(title, *read_usage(weir, pages[title], patience))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark console", description=__doc__
    )
    parser.add_argument(
        "--data", type=Path, help="keeps the table here, and fills it only if missing"
    )
    parser.add_argument("--runs", type=int, default=5, help="loads of each page")
    parser.add_argument("--only", default="", help="the pages whose title has this")
    parser.add_argument(
        "--patience", type=float, default=300, help="seconds to wait for a usage panel"
    )
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        data = options.data or Path(folder, "table.db")
        if not data.exists():
            fill(data)
        measure(data, options.runs, options.only, options.patience)


main()
