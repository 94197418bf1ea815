"""Each limiter's time from the start of its process to its first decision."""

import os
import statistics
import sys
import time
from pathlib import Path

from .markdown import heading, ratio, row
from .programs import Runs, environment, run, table
from .startup import first_decision
from .tls import tls_front
from .workloads import LIMITERS

BOOTSTRAP = Path(
    os.environ.get("WEIR_BOOTSTRAP", ".aws-sam/build/AcquireFunction/bootstrap")
)
STARTS = 5


def start_once(limiter: str, port: int, tls: dict[str, str]) -> tuple[float, float]:
    if limiter == "weir":
        got = first_decision(BOOTSTRAP, environment(port) | tls)
    else:
        got = {"began": time.time()} | run(limiter, port, "first", 1, tls=tls)
    if not got["admitted"]:
        sys.exit(f"{limiter} did not admit its first request")
    return (got["at"] - got["began"]) * 1000, got["peak_mb"]


def measure(_scale: float) -> Runs:
    runs = {}
    for limiter in LIMITERS:
        with table() as port, tls_front(port) as tls:
            run(limiter, port, "new", 1)
            starts = [start_once(limiter, port, tls) for _ in range(STARTS)]
        millis, megabytes = (
            statistics.median(column) for column in zip(*starts, strict=True)
        )
        runs[limiter] = {"millis": millis, "peak_mb": megabytes}
    runs["weir"]["binary_mb"] = BOOTSTRAP.stat().st_size / 1e6
    return runs


def show(parts: dict[str, Runs]) -> None:
    title = f"Start to first decision, ms (median of {STARTS})"
    heading("Limiter", title, "To Weir's", "Peak MB")
    runs = parts["start"]
    for limiter, got in runs.items():
        times = (
            "" if limiter == "weir" else ratio(got["millis"], runs["weir"]["millis"])
        )
        row(LIMITERS[limiter], f"{got['millis']:.0f}", times, f"{got['peak_mb']:.0f}")
    print(f"\nThe acquire function's binary is {runs['weir']['binary_mb']:.1f} MB.")
