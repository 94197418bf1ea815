"""The workloads that run against the table, for Weir and the peers that use DynamoDB."""

from typing import NamedTuple

from .markdown import heading, ratio, row
from .programs import Runs, cpu_ms, dollars, middle_runs, run, table
from .served import zipf_through_serve

LIMITERS = {"weir": "Weir", "zae": "zae-limiter", "baseline": "Read, then write"}
TITLES = LIMITERS | {"serve": "Two `weir serve`"}
ZIPF_KEYS = 10_000
# The baseline remembers nothing, so a longer run would not make it cheaper.
BASELINE_SHARE = 0.2


class Workload(NamedTuple):
    title: str
    requests: int
    limiters: tuple[str, ...] = tuple(LIMITERS)
    # The workloads on a moved clock are not timed, so they need not wait.
    delay_ms: int = 5
    zae_share: float = 1
    repeated: bool = False


WORKLOADS = {
    "zipf": Workload(
        "Zipf mix, with usage", 10_000, ("weir", "serve", "zae", "baseline")
    ),
    "spread": Workload("Spread traffic, with usage", 1800, delay_ms=0, zae_share=0.3),
    "model": Workload("Model call, with usage", 20, ("weir", "zae"), 0),
    "model-keyed": Workload("The same with an `Idempotency-Key`", 20, ("weir",), 0),
    "refund": Workload("Refund on 32 quiet shards", 5, ("weir",), 0),
    "warm": Workload("Warm key, with usage", 300, repeated=True),
    "new": Workload("New key", 80),
    "known": Workload("Known key on another instance", 80),
    "sixteen": Workload("16 instances on one key", 800),
    "flood": Workload("Flood on an empty bucket", 500),
    "sixty-four": Workload("64 callers in one process", 960),
}
TIMED = [name for name, workload in WORKLOADS.items() if workload.delay_ms]


def measure(name: str, scale: float) -> Runs:
    if WORKLOADS[name].repeated:
        return middle_runs(lambda: one_round(name, scale), cpu_ms)
    return one_round(name, scale)


def one_round(name: str, scale: float) -> Runs:
    workload = WORKLOADS[name]
    shares = {"zae": workload.zae_share, "baseline": BASELINE_SHARE}
    runs = {}
    for limiter in workload.limiters:
        share = scale * shares.get(limiter, 1)
        requests = max(min(64, workload.requests), round(workload.requests * share))
        with table(workload.delay_ms) as port:
            runs[limiter] = (
                zipf_through_serve(port, requests, ZIPF_KEYS)
                if limiter == "serve"
                else run(limiter, port, name, requests, ZIPF_KEYS)
            )
    return runs


def show_costs(parts: dict[str, Runs]) -> None:
    costs = ["$ a million", "Of that, usage", "To Weir's", "Calls", "Refused"]
    heading("Workload", "Limiter", "Requests", *costs)
    for name, workload in WORKLOADS.items():
        for limiter, got in parts.get(name, {}).items():
            weir, count = parts[name]["weir"], got["requests"]
            usage = dollars(got, "usage")
            row(
                workload.title if got is weir else "",
                TITLES[limiter],
                f"{count:,}",
                f"{dollars(got):.3f}",
                f"{usage:.3f}" if usage else "",
                "" if got is weir else ratio(dollars(got), dollars(weir)),
                f"{got['bills']['deciding']['calls'] / count:.2f}",
                f"{1 - got['admitted'] / count:.0%}",
            )


def show_times(parts: dict[str, Runs]) -> None:
    heading("Workload", "Limiter", "p50 ms", "p99 ms", "CPU ms", "To Weir's", "Peak MB")
    for name in TIMED:
        for limiter, got in parts.get(name, {}).items():
            weir = parts[name]["weir"]
            row(
                WORKLOADS[name].title.removesuffix(", with usage")
                if got is weir
                else "",
                TITLES[limiter],
                f"{got['p50_ms']:.2f}",
                f"{got['p99_ms']:.1f}",
                f"{cpu_ms(got):.3f}",
                "" if got is weir else ratio(cpu_ms(got), cpu_ms(weir)),
                f"{got['peak_mb']:.0f}",
            )
