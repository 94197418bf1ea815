"""One busy key: Weir with and without prefetch, beside rate-limiter-flexible on Redis."""

from collections.abc import Callable
from typing import NamedTuple

from proxy_check.rig import free_port

from .markdown import heading, micros, ratio, row
from .programs import (
    WEIR_BENCH,
    Figures,
    Runs,
    all_admitted,
    dollars,
    figures_of,
    listening,
    middle_runs,
    table,
)

MILLISECONDS = 2000
REDIS_CLIENTS = {
    "node-redis": "node-redis",
    "ioredis": "ioredis",
    "ioredis-pipelined": "ioredis with auto-pipelining",
}


def per_core(figures: Figures) -> float:
    return float(figures["requests"] / figures["cpu_seconds"])


def median(figures: Figures) -> float:
    return float(figures["p50_ms"])


class Load(NamedTuple):
    title: str
    # The callers, and then any pace.
    arguments: tuple[int, ...]
    # Orders runs from the best. Redis's is that of its best client.
    rank: Callable[[Figures], float]


LOADS = {
    "paced": Load("One caller, 100 a second", (1, 100), median),
    "one": Load("One caller, without a pause", (1,), median),
    "many": Load("256 callers, without a pause", (256,), lambda got: -per_core(got)),
}


def weir(*arguments: object) -> Figures:
    with table() as port:
        return all_admitted(figures_of([WEIR_BENCH, "busy", port, *arguments], port))


def redis(client: str, *arguments: object) -> Figures:
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with listening(port, server):
        program = ["node", "bench/node/dist/redis.js", client, port, *arguments]
        return all_admitted(figures_of(program)) | {"client": client}


def measure(name: str, scale: float) -> Runs:
    load = LOADS[name]
    return middle_runs(lambda: one_round(load, scale), load.rank)


def one_round(load: Load, scale: float) -> Runs:
    arguments = [max(200, round(MILLISECONDS * scale)), *load.arguments]
    # A lone caller has nothing to pipeline.
    clients = [
        client
        for client in REDIS_CLIENTS
        if load.arguments[0] > 1 or client != "ioredis-pipelined"
    ]
    return {
        "prefetch": weir(*arguments, "--prefetch"),
        "weir": weir(*arguments),
        "redis": min((redis(client, *arguments) for client in clients), key=load.rank),
    }


def show(parts: dict[str, Runs]) -> None:
    times = ["p50 µs", "To Redis's", "p99 µs", "Decisions a second"]
    heading("Load", "Limiter", "$ a million", *times, "For each core", "To Redis's")
    for name, load in LOADS.items():
        for limiter, got in parts.get(name, {}).items():
            peer = parts[name]["redis"]
            titles = {
                "prefetch": "Weir with prefetch",
                "weir": "Weir without",
                "redis": f"Redis, by {REDIS_CLIENTS[peer['client']]}",
            }
            row(
                load.title if limiter == "prefetch" else "",
                titles[limiter],
                "" if got is peer else f"{dollars(got):.4f}",
                micros(got["p50_ms"]),
                "" if got is peer else ratio(median(got), median(peer)),
                micros(got["p99_ms"]),
                f"{got['requests'] / got['seconds']:,.0f}",
                f"{per_core(got):,.0f}",
                "" if got is peer else ratio(per_core(got), per_core(peer)),
            )
