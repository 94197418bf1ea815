"""Starts the emulator, the servers and the programs that measure, and reads what those print."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from proxy_check.rig import free_port

WEIR_BENCH = os.environ.get("WEIR_BENCH", "target/release/weir-bench")
# Dollars for a million units, on demand.
WRITE_PRICE, READ_PRICE = 0.625, 0.125

# What one run measured, as in bench/src/figures.rs.
Figures = dict[str, Any]
# The runs of one part of the benchmark, by the title of their row.
Runs = dict[str, Figures]


def environment(port: int | None = None) -> dict[str, str]:
    """Dummy keys and that port's table, and none of the user's own AWS, Weir or proxy settings."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "WEIR_"))
        and not name.lower().endswith("_proxy")
    } | {
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or 0}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextlib.contextmanager
def listening(
    port: int, command: Sequence[object], table_port: int | None = None
) -> Iterator[int]:
    """Runs a server until the block ends. Gives its process id, once it accepts on the port."""
    words = [str(word) for word in command]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            words, env=environment(table_port), stdout=log, stderr=log
        ) as process,
    ):
        try:
            while not accepts(port):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(f"{' '.join(words)} did not start:\n{log.read()}")
                time.sleep(0.01)
            yield process.pid
        finally:
            process.terminate()


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def table(delay_ms: int = 5) -> Iterator[int]:
    port = free_port()
    with listening(port, [WEIR_BENCH, "table", port, delay_ms]):
        yield port


def output_of(command: Sequence[object], variables: dict[str, str]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env=variables, capture_output=True, check=False, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def figures_of(command: Sequence[object], table_port: int | None = None) -> Figures:
    return dict(json.loads(output_of(command, environment(table_port))))


def run(
    limiter: str,
    port: int,
    kind: str,
    requests: int,
    keys: int = 1,
    tls: dict[str, str] | None = None,
) -> Figures:
    """One workload of `weir-bench run`, or a peer's version of it."""
    program = (
        [WEIR_BENCH, "run"]
        if limiter == "weir"
        else [sys.executable, "-m", "bench.peer", limiter]
    )
    command = [*program, port, kind, requests, "--keys", keys]
    return dict(json.loads(output_of(command, environment(port) | (tls or {}))))


def middle_runs(
    one_round: Callable[[], Runs], rank: Callable[[Figures], float]
) -> Runs:
    """Each limiter's middle run of five. They take turns, so a slow spell of the machine's falls on them all."""
    rounds = [one_round() for _ in range(5)]
    return {
        limiter: sorted((runs[limiter] for runs in rounds), key=rank)[2]
        for limiter in rounds[0]
    }


def all_admitted(figures: Figures) -> Figures:
    """A refusal is quick and cheap, so it must not pass for an admission."""
    if refused := figures["requests"] - figures["admitted"]:
        sys.exit(f"{refused} of {figures['requests']} requests were not admitted")
    return figures


def dollars(figures: Figures, *bills: str) -> float:
    """For a million requests. The bills are `deciding` and `usage`, and by default both."""
    chosen = [figures["bills"][name] for name in bills or figures["bills"]]
    total = sum(
        bill["write_units"] * WRITE_PRICE + bill["read_units"] * READ_PRICE
        for bill in chosen
    )
    return float(total / figures["requests"])


def cpu_ms(figures: Figures) -> float:
    return float(figures["cpu_seconds"] * 1000 / figures["requests"])
