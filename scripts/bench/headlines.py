"""The README's figures."""

from collections.abc import Callable

from . import bill
from .markdown import heading, micros, row
from .programs import Figures, Runs, cpu_ms, dollars

PARTS = {"zipf", "model", "start", "paced"}


def show(parts: dict[str, Runs]) -> None:
    def beside_peers(part: str, title: str, cell: Callable[[Figures], str]) -> None:
        runs = [parts[part].get(name) for name in ("weir", "zae", "baseline")]
        row(title, *(cell(got) if got else "" for got in runs))

    heading("", "Weir", "zae-limiter", "Read, then write (keeps no usage)")
    beside_peers(
        "zipf",
        "**Typical traffic**, a Zipf mix of keys: DynamoDB for a million requests, with usage",
        lambda got: f"**${dollars(got):.2f}**",
    )
    beside_peers("zipf", "CPU for each of those", lambda got: f"{cpu_ms(got):.2f} ms")
    beside_peers(
        "model",
        "DynamoDB for a million model calls, with parents, a budget, a settlement and usage",
        lambda got: f"${dollars(got):.2f}",
    )
    beside_peers(
        "start",
        "Process start to first decision",
        lambda got: f"{got['millis']:.0f} ms, {got['peak_mb']:.0f} MB",
    )

    weir, prefetch, redis = (
        micros(parts["paced"][name]["p50_ms"]) for name in ("weir", "prefetch", "redis")
    )
    on_lambda, on_serve = bill.totals(parts["zipf"])
    print(
        f"\nOn a key with 100 requests a second, the library's median decision takes {weir} µs, or {prefetch} µs with prefetch."
        f"\n`rate-limiter-flexible` on a loopback Redis takes {redis} µs. At assumed prices, {bill.MILLIONS} million typical requests"
        f"\na month cost ${on_lambda} in all through Lambda, and ${on_serve} through `weir serve`."
    )
