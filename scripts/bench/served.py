"""`weir serve` on the metered table."""

import contextlib
import http.client
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from proxy_check.rig import free_port

from .callers import Caller, at_once, measure, take_bills, zipf
from .dev import WEIR_BIN, Server
from .programs import (
    WEIR_BENCH,
    Figures,
    all_admitted,
    environment,
    listening,
    output_of,
    run,
    table,
)

SERVERS, CALLERS = 2, 20


class Served(NamedTuple):
    port: int
    pid: int

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")")[-1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def create_table(table_port: int) -> None:
    """With the policy of the workloads."""
    run("weir", table_port, "new", 1)


@contextlib.contextmanager
def serve(table_port: int, *options: object) -> Iterator[Served]:
    port = free_port()
    command = [WEIR_BIN, "serve", "--table", "weir-local-table", "--port", port]
    with listening(port, [*command, *options], table_port) as pid:
        yield Served(port, pid)


@contextlib.contextmanager
def serve_busy_key(prefetch: bool, *options: object) -> Iterator[int]:
    """The port of a server with a table of its own, and one limit that nothing reaches."""
    policy = {"limits": {"rpm": {"rate": "1000000000/min"}}, "prefetch": prefetch}
    with table() as table_port:
        create_table(table_port)
        with serve(table_port, *options) as (port, _):
            server = Server(f"127.0.0.1:{port}")
            server.call("PUT", "/v1/default/policy", json.dumps(policy))
            yield port


def bare_http(port: int, **consume: int) -> Caller:
    """Acquires on one kept connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def acquire(key: str) -> bool:
        body = {"entity": key, "resource": "chat", "consume": consume}
        connection.request("POST", "/v1/default/acquire", json.dumps(body).encode())
        return json.load(connection.getresponse()).get("allowed") is True

    return acquire


def zipf_through_serve(table_port: int, requests: int, population: int) -> Figures:
    """Its CPU and memory are those of the servers, without their callers."""
    create_table(table_port)
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serve(table_port)) for _ in range(SERVERS)]
        callers = [
            bare_http(servers[turn % SERVERS].port, tokens=100)
            for turn in range(CALLERS)
        ]
        for caller in callers:
            caller("key-0")
        keys = zipf(requests, population)
        take_bills(table_port)
        before = sum(server.cpu_seconds() for server in servers)
        figures = all_admitted(measure(lambda: at_once(callers, keys))) | {
            "cpu_seconds": sum(server.cpu_seconds() for server in servers) - before,
            "peak_mb": sum(server.peak_mb() for server in servers),
        }
    output_of([WEIR_BENCH, "usage", table_port], environment(table_port))
    return figures | {"bills": take_bills(table_port)}
