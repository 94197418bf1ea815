"""What the gate adds to a request through nginx, and what the client packages add to a bare HTTP call."""

import contextlib
import http.client
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from proxy_check.rig import EXAMPLES, command_of, free_port, move_ports

from .callers import Caller, one_caller
from .markdown import heading, micros, row
from .programs import Runs, all_admitted, cpu_ms, figures_of, listening
from .served import serve_busy_key

SECONDS = 1
# An API that answers at once, and the same proxy to it without the gate.
MORE_SERVERS = """http {
    server { listen 127.0.0.1:3000; return 200; }
    server { listen 127.0.0.1:%d; location / { proxy_pass http://127.0.0.1:3000; } }
"""


@contextlib.contextmanager
def nginx(prefetch: bool) -> Iterator[tuple[int, int]]:
    """Runs the example's config. Gives its port, and one that has no gate."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        serve_busy_key(prefetch, "--gate", EXAMPLES / "gate.yaml") as weir,
    ):
        gated, plain, folder = free_port(), free_port(), Path(scratch)
        config = (EXAMPLES / "nginx.conf").read_text()
        (folder / "nginx.conf").write_text(
            config.replace("http {", MORE_SERVERS % plain)
        )
        move_ports(folder, {"8000": gated, "8080": weir, "3000": free_port()})
        command = [scratch if word == "." else word for word in command_of("nginx")]
        with listening(gated, command):
            yield gated, plain


def search(port: int) -> Caller:
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def get(key: str) -> bool:
        connection.request("GET", "/search", headers={"X-API-Key": key})
        reply = connection.getresponse()
        reply.read()
        return reply.status == http.HTTPStatus.OK

    return get


def measure_gate(scale: float) -> Runs:
    seconds = max(0.2, SECONDS * scale)
    with nginx(prefetch=True) as (gated, plain):
        runs = {
            "nginx alone": one_caller(search(plain), seconds),
            "With the gate, and prefetch": one_caller(search(gated), seconds),
        }
    with nginx(prefetch=False) as (gated, _):
        runs["With the gate, without prefetch"] = one_caller(search(gated), seconds)
    return {title: all_admitted(got) for title, got in runs.items()}


def measure_python(scale: float) -> Runs:
    ways = {"bare": "Python's `http.client`", "package": "The Python package"}
    return measure_client([sys.executable, "-m", "bench.client"], ways, scale)


def measure_node(scale: float) -> Runs:
    ways = {"bare": "Node's `http`", "package": "The TypeScript package"}
    return measure_client(["node", "bench/node/dist/client.js"], ways, scale)


def measure_client(program: list[str], ways: dict[str, str], scale: float) -> Runs:
    milliseconds = max(200, round(SECONDS * 1000 * scale))
    with serve_busy_key(prefetch=True) as port:
        return {
            title: all_admitted(figures_of([*program, way, port, milliseconds]))
            for way, title in ways.items()
        }


PARTS = {"gate": measure_gate, "python": measure_python, "node": measure_node}


def show(parts: dict[str, Runs]) -> None:
    heading("One request through", "p50 µs", "Added", "p99 µs", "The caller's CPU µs")
    for runs in (parts[name] for name in PARTS if name in parts):
        bare = next(iter(runs.values()))
        for title, got in runs.items():
            added = "" if got is bare else micros(got["p50_ms"] - bare["p50_ms"])
            row(
                title,
                micros(got["p50_ms"]),
                added,
                micros(got["p99_ms"]),
                micros(cpu_ms(got)),
            )
