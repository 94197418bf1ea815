"""What the benchmark's Python callers share: their keys, their timing and the table's bill."""

import itertools
import json
import random
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Answers whether a key is admitted.
Caller = Callable[[str], bool]
# Whether it was admitted, and how many milliseconds that took.
Answer = tuple[bool, float]


def take_bills(port: int) -> Any:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/_meter", b"") as reply:
        return json.load(reply)


def zipf(requests: int, population: int) -> list[int]:
    ranks = range(1, population + 1)
    weights = list(itertools.accumulate(1 / rank for rank in ranks))
    return random.Random(1).choices(ranks, cum_weights=weights, k=requests)


def one_key_for(seconds: float) -> Iterator[int]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield 0


def timed(caller: Caller, keys: Iterable[int]) -> list[Answer]:
    answers = []
    for key in keys:
        began = time.perf_counter()
        admitted = caller(f"key-{key}")
        answers.append((admitted, (time.perf_counter() - began) * 1000))
    return answers


def at_once(callers: Sequence[Caller], keys: Sequence[int]) -> list[Answer]:
    """Deals the keys out, and gives each caller a thread."""
    shares = [keys[turn :: len(callers)] for turn in range(len(callers))]
    with ThreadPoolExecutor(len(callers)) as pool:
        return list(itertools.chain.from_iterable(pool.map(timed, callers, shares)))


def measure(work: Callable[[], list[Answer]]) -> dict[str, Any]:
    cpu = time.process_time()
    answers = work()
    cpu = time.process_time() - cpu
    millis = sorted(millis for _, millis in answers)
    return {
        "requests": len(answers),
        "admitted": sum(admitted for admitted, _ in answers),
        "p50_ms": millis[len(millis) // 2],
        "p99_ms": millis[len(millis) * 99 // 100],
        "cpu_seconds": cpu,
    }


def one_caller(caller: Caller, seconds: float) -> dict[str, Any]:
    """On one key and without a pause, after a second to warm up."""
    timed(caller, one_key_for(1))
    return measure(lambda: timed(caller, one_key_for(seconds)))
