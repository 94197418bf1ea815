"""Runs each workload for each limiter, on a fresh table each time, and prints Markdown tables."""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .markdown import heading, row
from .startup import first_decision
from .tls import tls_front

LIMITERS = {"weir": "Weir", "zae": "zae-limiter", "baseline": "Read, then write"}
WEIR_BENCH = os.environ.get("WEIR_BENCH", "target/release/weir-bench")
BOOTSTRAP = Path(
    os.environ.get("WEIR_BOOTSTRAP", ".aws-sam/build/AcquireFunction/bootstrap")
)
# Dollars for a million units, on demand.
WRITE_PRICE, READ_PRICE = 0.625, 0.125
STARTS = 5


class Workload(NamedTuple):
    title: str
    kind: str
    requests: int
    keys: int = 10_000
    limiters: tuple[str, ...] = tuple(LIMITERS)


WORKLOADS = {
    "warm": Workload("Warm key, with usage", "warm", 1000),
    "new": Workload("New key", "new", 300),
    "known": Workload("Known key on another instance", "known", 300),
    "sixteen": Workload("16 callers at once", "sixteen", 3200),
    "flood": Workload("Flood on an empty bucket", "flood", 1000),
    "sixty-four": Workload("64 callers in one process", "sixty-four", 1920),
    "zipf": Workload("Zipf, 10,000 keys", "zipf", 10_000),
    # The peers would take a quarter of an hour of CPU each.
    "zipf-10": Workload("Zipf, 100,000 keys", "zipf", 100_000, 100_000, ("weir",)),
}


def environment(port: int) -> dict[str, str]:
    """Dummy keys and a loopback endpoint, and none of the user's own AWS settings."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "WEIR_"))
    } | {
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextlib.contextmanager
def table() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([WEIR_BENCH, "table", str(port)]) as process:
        try:
            while process.poll() is None:
                with (
                    contextlib.suppress(OSError),
                    socket.create_connection(("127.0.0.1", port)),
                ):
                    break
                time.sleep(0.01)
            yield port
        finally:
            process.kill()


def run(
    limiter: str,
    port: int,
    kind: str,
    requests: int,
    keys: int = 1,
    tls: dict[str, str] | None = None,
) -> Any:
    program = (
        [WEIR_BENCH, "run"]
        if limiter == "weir"
        else [sys.executable, "-m", "bench.peer", limiter]
    )
    command = [*program, str(port), kind, str(requests), "--keys", str(keys)]
    variables = environment(port) | (tls or {})
    done = subprocess.run(
        command, env=variables, capture_output=True, check=False, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def measure(workload: Workload, scale: float) -> None:
    weir: dict[str, float] = {}
    for limiter in workload.limiters:
        with table() as port:
            got = run(
                limiter,
                port,
                workload.kind,
                max(64, round(workload.requests * scale)),
                workload.keys,
            )
        count, bills = got["requests"], (got["bill"], got["usage_bill"])
        dollars = (
            sum(
                bill["write_units"] * WRITE_PRICE + bill["read_units"] * READ_PRICE
                for bill in bills
            )
            / count
        )
        cpu, cuts = (
            got["cpu_seconds"] * 1000 / count,
            statistics.quantiles(got["latencies_ms"], n=100),
        )
        weir = weir or {"dollars": dollars, "cpu": cpu}
        ratios = [
            f"{dollars / weir['dollars']:.1f}x" if weir["dollars"] else "",
            f"{cpu / weir['cpu']:.1f}x",
        ]
        row(
            workload.title if limiter == "weir" else "",
            LIMITERS[limiter],
            f"{dollars:.3f}",
            f"{got['bill']['calls'] / count:.2f}",
            f"{1 - got['admitted'] / count:.0%}",
            f"{cuts[49]:.1f}",
            f"{cuts[98]:.1f}",
            f"{cpu:.2f}",
            f"{got['peak_mb']:.0f}",
            *(["", ""] if limiter == "weir" else ratios),
        )


def start_once(limiter: str, port: int, tls: dict[str, str]) -> tuple[float, float]:
    if limiter == "weir":
        got = first_decision(BOOTSTRAP, environment(port) | tls)
    else:
        got = {"began": time.time()} | run(limiter, port, "first", 1, tls=tls)
    if not got["admitted"]:
        sys.exit(f"{limiter} did not admit its first request")
    return (got["at"] - got["began"]) * 1000, got["peak_mb"]


def measure_starts() -> None:
    heading(
        "Limiter",
        f"Start to first decision, ms (median of {STARTS})",
        "Peak MB",
        "Time, to Weir's",
    )
    weir = 0.0
    for limiter, title in LIMITERS.items():
        with table() as port, tls_front(port) as tls:
            run(limiter, port, "new", 1)
            starts = [start_once(limiter, port, tls) for _ in range(STARTS)]
        millis, megabytes = (
            statistics.median(column) for column in zip(*starts, strict=True)
        )
        weir = weir or millis
        row(
            title,
            f"{millis:.0f}",
            f"{megabytes:.0f}",
            "" if limiter == "weir" else f"{millis / weir:.1f}x",
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    names = [*WORKLOADS, "start"]
    parser.add_argument(
        "only",
        nargs="*",
        metavar="WORKLOAD",
        help=f"of {', '.join(names)}; by default all",
    )
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the number of requests"
    )
    options = parser.parse_args()
    if unknown := set(options.only) - set(names):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    chosen = options.only or names
    if workloads := [WORKLOADS[name] for name in chosen if name in WORKLOADS]:
        columns = [
            "$ a million",
            "Calls",
            "Refused",
            "p50 ms",
            "p99 ms",
            "CPU ms",
            "Peak MB",
        ]
        heading("Workload", "Limiter", *columns, "Cost, to Weir's", "CPU, to Weir's")
    for workload in workloads:
        measure(workload, options.scale)
    if "start" in chosen:
        measure_starts()


main()
