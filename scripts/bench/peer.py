"""Runs one workload for one peer in a process of its own, and prints the figures that `weir-bench run` does."""

import contextlib
import json
import os
import resource
import sys
import time
from typing import Any

from . import limiters
from .callers import at_once, measure, take_bills, zipf

# Its aggregator takes one batch in so many. It writes for each record, so all of the Zipf mix's would take minutes.
ZAE_BATCHES = {"warm": 1, "zipf": 8}


def keys_of(workload: str, requests: int, population: int) -> list[int]:
    if workload == "zipf":
        return zipf(requests, population)
    return (
        list(range(1, requests + 1)) if workload in ("new", "known") else [0] * requests
    )


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def run(
    peer: str, port: int, workload: str, requests: int, population: int
) -> dict[str, Any]:
    url = os.environ["AWS_ENDPOINT_URL"]
    make, terms = (
        limiters.PEERS[peer],
        (limiters.EMPTY if workload == "flood" else limiters.WITHIN),
    )
    if workload == "first":
        return {
            "admitted": make(url, terms, False)("key-0"),
            "at": time.time(),
            "peak_mb": peak_mb(),
        }
    if workload in ("spread", "model"):
        # Its imports would count in the peers' start-up.
        from . import clocked

        if workload == "model":
            return clocked.zae_model(port, requests)
        return clocked.spread(peer, port, requests)

    first, keys = make(url, terms, True), keys_of(workload, requests, population)
    callers = [
        make(url, terms, False)
        for _ in range({"sixteen": 16, "zipf": 20}.get(workload, 1))
    ]
    callers *= 64 if workload == "sixty-four" else 1
    for caller in callers:
        caller("key-0")
    for key in keys if workload == "known" else []:
        first(f"key-{key}")

    take_bills(port)
    figures = measure(lambda: at_once(callers, keys)) | {"peak_mb": peak_mb()}
    times = 1.0
    if peer == "zae" and workload in ZAE_BATCHES:
        times = limiters.ZaeUsage(url).catch_up(one_in=ZAE_BATCHES[workload])
    bills = take_bills(port)
    bills["usage"] = {name: amount * times for name, amount in bills["usage"].items()}
    return figures | {"bills": bills}


if __name__ == "__main__":
    name, number, kind, count, _, size = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        result = run(name, int(number), kind, int(count), int(size))
    print(json.dumps(result))
