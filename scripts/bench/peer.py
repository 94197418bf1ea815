"""Runs one workload for one peer in a process of its own, and prints the figures that `weir-bench run` does."""

import contextlib
import itertools
import json
import os
import random
import resource
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import limiters

BATCH = 100


def take_bill(url: str) -> Any:
    with urllib.request.urlopen(url + "/_meter", b"") as reply:
        return json.load(reply)


def keys_of(workload: str, requests: int, population: int) -> list[int]:
    if workload == "zipf":
        ranks = range(1, population + 1)
        return random.Random(1).choices(
            ranks,
            cum_weights=list(itertools.accumulate(1 / r for r in ranks)),
            k=requests,
        )
    return (
        list(range(1, requests + 1)) if workload in ("new", "known") else [0] * requests
    )


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def run(
    peer: str, url: str, workload: str, requests: int, population: int
) -> dict[str, Any]:
    make, empty = (
        {"zae": limiters.zae, "baseline": limiters.baseline}[peer],
        workload == "flood",
    )
    if workload == "first":
        return {
            "admitted": make(url, empty, False)("key-0"),
            "at": time.time(),
            "peak_mb": peak_mb(),
        }
    first, keys = make(url, empty, True), keys_of(workload, requests, population)
    callers = [
        make(url, empty, False)
        for _ in range({"sixteen": 16, "zipf": 20}.get(workload, 1))
    ]
    callers *= 64 if workload == "sixty-four" else 1
    for caller in callers:
        caller("key-0")
    for key in keys if workload == "known" else []:
        first(f"key-{key}")

    def call(turn: int) -> list[tuple[bool, float]]:
        answers = []
        for key in keys[turn :: len(callers)]:
            began = time.perf_counter()
            answers.append(
                (callers[turn](f"key-{key}"), (time.perf_counter() - began) * 1000)
            )
        return answers

    take_bill(url)
    cpu = time.process_time()
    with ThreadPoolExecutor(len(callers)) as pool:
        answers = list(
            itertools.chain.from_iterable(pool.map(call, range(len(callers))))
        )
    figures = {
        "cpu_seconds": time.process_time() - cpu,
        "peak_mb": peak_mb(),
        "bill": take_bill(url),
    }
    if workload == "warm" and peer == "zae":
        limiters.zae_usage(url, BATCH)
    return figures | {
        "requests": len(answers),
        "admitted": sum(admitted for admitted, _ in answers),
        "latencies_ms": [millis for _, millis in answers],
        "usage_bill": take_bill(url),
    }


if __name__ == "__main__":
    name, _, kind, count, _, size = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        result = run(name, os.environ["AWS_ENDPOINT_URL"], kind, int(count), int(size))
    print(json.dumps(result))
