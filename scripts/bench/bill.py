"""A month's bill for the Zipf mix, by both routes. Every price is assumed, for us-east-1 on demand."""

import math
from typing import NamedTuple

from .markdown import heading, row
from .programs import Runs, cpu_ms, dollars

MILLIONS = 100
HOURS = 730
# For a million seconds of a function of 256 MB.
LAMBDA_SECONDS = 16.6667 / 4
TASK_CORES = 0.25
TASK_HOUR = TASK_CORES * 0.04048 + 0.5 * 0.004445


class Line(NamedTuple):
    part: str
    working: str
    on_lambda: float | None
    on_serve: float | None


def lines(zipf: Runs) -> list[Line]:
    library, served = zipf["weir"], zipf["serve"]
    millis = math.ceil(library["mean_ms"])
    cores = MILLIONS * 1000 * cpu_ms(served) / (HOURS * 3600)
    tasks = max(2, math.ceil(cores / (TASK_CORES / 2)))

    def dynamodb(bill: str) -> Line:
        first, second = dollars(library, bill), dollars(served, bill)
        working = f"The measured ${first:.3f} and ${second:.3f} a million"
        return Line(f"DynamoDB, {bill}", working, MILLIONS * first, MILLIONS * second)

    aggregator = 1.3 * (0.20 + 0.1 * LAMBDA_SECONDS)
    return [
        Line("API Gateway", "$1.00 a million", MILLIONS * 1.00, None),
        Line(
            "Acquire function",
            f"$0.20 a million, and the measured mean of {millis} ms at 256 MB and $0.0000167 a GB-second",
            MILLIONS * (0.20 + millis / 1000 * LAMBDA_SECONDS),
            None,
        ),
        Line(
            "Servers",
            f"The measured {cpu_ms(served):.2f} ms of CPU a request is {cores:.2f} of a core. "
            f"{tasks} Fargate tasks of a quarter of a core and 0.5 GB, at ${TASK_HOUR:.4f} an hour",
            None,
            tasks * TASK_HOUR * HOURS,
        ),
        Line(
            "Load balancer",
            "$0.0225 an hour, and one capacity unit at $0.008",
            None,
            (0.0225 + 0.008) * HOURS,
        ),
        dynamodb("deciding"),
        dynamodb("usage"),
        Line(
            "Aggregator",
            "1.3 million batches at $0.20, and an assumed 100 ms each",
            aggregator,
            aggregator,
        ),
        Line("Logs", "An assumed 8 GB at $0.50", 4, 4),
        Line(
            "Metrics, alarms and the dashboard",
            "30 metrics at $0.30, 10 alarms at $0.10, and $3",
            13,
            13,
        ),
    ]


def totals(zipf: Runs) -> tuple[int, int]:
    """Of the rounded lines, so that the columns add up."""
    return (
        sum(round(line.on_lambda or 0) for line in lines(zipf)),
        sum(round(line.on_serve or 0) for line in lines(zipf)),
    )


def show(parts: dict[str, Runs]) -> None:
    heading("Part", "Working", "Lambda, $", "`weir serve`, $")
    for part, working, *amounts in lines(parts["zipf"]):
        row(part, working, *("" if each is None else round(each) for each in amounts))
    row("**Total**", "", *(f"**{total}**" for total in totals(parts["zipf"])))
