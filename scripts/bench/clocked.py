"""The peers' versions of the workloads in bench/src/clocked.rs."""

import importlib
import math
import time
from typing import Any
from unittest import mock

from . import limiters
from .callers import take_bills

HOUR, DAY = 3600, 86_400
SPREAD_SECONDS = 20
PLAN = {"rpm": (600, 60), "tpm": (1_000_000, 60)}


class Clock:
    """Stands at a minute past the next midnight until it is moved. Both peers tell the time by `time.time`."""

    def __init__(self) -> None:
        self.now = (time.time() // DAY + 1) * DAY + 60
        mock.patch("time.time", lambda: self.now).start()


def spread(peer: str, port: int, requests: int) -> dict[str, Any]:
    """Over as many keys as make the requests last an hour."""
    keys = math.ceil(requests * SPREAD_SECONDS / HOUR)
    url, clock = f"http://127.0.0.1:{port}", Clock()
    acquire = limiters.PEERS[peer](url, PLAN, True)
    usage = limiters.ZaeUsage(url) if peer == "zae" else None
    take_bills(port)
    admitted = 0
    for sent in range(1, requests + 1):
        admitted += acquire(f"key-{sent % keys}")
        if sent % keys == 0 or sent == requests:
            clock.now += SPREAD_SECONDS
            if usage:
                usage.catch_up()
    return {"requests": requests, "admitted": admitted, "bills": take_bills(port)}


def zae_model(port: int, calls: int) -> dict[str, Any]:
    """It cascades to one parent. So there is no project, and the budget is a third limit in the parent's bucket."""
    url, clock = f"http://127.0.0.1:{port}", Clock()
    limit = importlib.import_module("zae_limiter").Limit
    limiter = limiters.zae_limiter(url, True)
    rates = [limit.per_minute("rpm", 600), limit.per_minute("tpm", 200_000)]
    budget = limit.quota("budget", 50_000, cron="0 0 1 * *")
    limiter.create_entity("org")
    limiter.create_entity("user", parent_id="org", cascade=True)
    limiter.set_limits("org", [*rates, budget], "chat")
    limiter.set_limits("user", rates, "chat")
    usage = limiters.ZaeUsage(url)

    def call(pause: int) -> None:
        estimate = {"rpm": 1, "tpm": 1000, "budget": 2}
        with limiter.acquire("user", "chat", estimate) as lease:
            clock.now += 2
            usage.catch_up()
            lease.adjust(tpm=-300, budget=-1)
        clock.now += pause
        usage.catch_up()

    for _ in range(23):
        call(HOUR - 2)
    take_bills(port)
    for _ in range(calls):
        call(2)
    figures = {"requests": calls, "admitted": calls, "bills": take_bills(port)}
    if (left := limiter.available("org", "chat")["budget"]) != 50_000 - 23 - calls:
        raise RuntimeError(f"the budget was not charged as meant: {left} is left")
    return figures
