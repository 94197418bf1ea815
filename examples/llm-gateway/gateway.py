"""An LLM gateway on Weir. `calls` meters pretend calls, and `bill` adds them up."""

import argparse
import json
import sys
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

Json = dict[str, Any]

CENTS_PER_1000_TOKENS = {"small-model": 1, "large-model": 5}
PATIENCE_S = 10


@dataclass
class Call:
    key: str
    model: str
    estimate: int
    tokens: int | None  # What the pretend model uses, or None if it fails.


CALLS = [
    Call("key:chatbot", "large-model", estimate=16_000, tokens=18_000),
    Call("key:chatbot", "large-model", estimate=4_000, tokens=3_000),
    Call("key:chatbot", "small-model", estimate=2_000, tokens=1_200),
    Call("key:indexer", "small-model", estimate=50_000, tokens=None),
    Call("key:indexer", "small-model", estimate=50_000, tokens=42_000),
    Call("key:laptop", "large-model", estimate=8_000, tokens=7_000),
    Call("key:laptop", "large-model", estimate=8_000, tokens=7_000),
]


class Problem(Exception):
    """An error reply. Its text is the reply's `detail`."""

    def __init__(self, body: Json) -> None:
        super().__init__(body["detail"])
        self.body = body


def send(url: str, body: Json | None = None, key: str | None = None) -> Json:
    """Resends after a fault. That is safe: keys and leases each apply only once."""
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Idempotency-Key": key} if key else {})
    pauses = [1, 2]
    while True:
        try:
            with urlopen(request, timeout=30) as reply:
                return dict(json.load(reply))
        except HTTPError as error:
            problem = json.load(error)
            if problem["code"] not in ("unavailable", "in-progress") or not pauses:
                raise Problem(problem) from None
        except OSError:
            if not pauses:
                raise
        time.sleep(pauses.pop(0))


def cost(model: str, tokens: int) -> dict[str, int]:
    cents = (tokens * CENTS_PER_1000_TOKENS[model] + 999) // 1000
    return {"tokens": tokens, "cents": cents}


def admit(weir: str, call: Call) -> str | None:
    """Gives a lease for the estimate, or None if the wait for one is too long."""
    consume = cost(call.model, call.estimate)
    body = {"entity": call.key, "resource": call.model, "consume": consume}
    key, deadline = str(uuid.uuid4()), time.monotonic() + PATIENCE_S
    while True:
        try:
            return str(send(f"{weir}/acquire", body, key)["lease"])
        except Problem as problem:
            if problem.body["code"] != "quota-exceeded":
                raise
            wait_ms = problem.body["retry_after_ms"]
            if time.monotonic() + wait_ms / 1000 > deadline:
                report(call, f"refused: {problem}")
                return None
        report(call, f"waits {wait_ms} ms")
        time.sleep(wait_ms / 1000)


def serve(weir: str, call: Call) -> None:
    lease = admit(weir, call)
    if lease is None:
        return
    # A real gateway streams the model's response here.
    if call.tokens is None:
        send(f"{weir}/release", {"lease": lease})
        report(call, "failed, released")
    else:
        consumed = cost(call.model, call.tokens)
        send(f"{weir}/settle", {"lease": lease, "consumed": consumed})
        report(call, f"settled at {call.tokens} tokens")


def report(call: Call, outcome: str) -> None:
    print(call.key, call.model, outcome, flush=True)


def monthly_usage(weir: str) -> Iterator[Json]:
    query = {"window": "month"}
    while True:
        page = send(f"{weir}/usage?{urlencode(query)}")
        yield from page["items"]
        if page["next"] is None:
            return
        query["cursor"] = page["next"]


def bill(weir: str) -> None:
    """Prints the latest month that has usage."""
    rows = list(monthly_usage(weir))
    if not rows:
        sys.exit("No usage yet. It trails the calls a little.")
    month = max(row["start"] for row in rows)
    rows = [row for row in rows if row["start"] == month]
    rows.sort(key=lambda row: (row["entity"], row["resource"]))

    def line(entity: str, resource: str, amounts: list[dict[str, int]]) -> None:
        units = ("requests", "tokens", "cents")
        sums = (sum(each.get(unit, 0) for each in amounts) for unit in units)
        print(f"{entity:16}{resource:12}" + "".join(f"{n:9}" for n in sums))

    print(f"Bill for {month[:7]:19} requests   tokens    cents")
    # `direct` counts each call once, where it was made, so it can be summed.
    for row in rows:
        if any(row["direct"].values()):
            line(row["entity"], row["resource"], [row["direct"]])
    line("total", "", [row["direct"] for row in rows])
    # `consumed` takes in what came from below, and `spend` takes in every model.
    for row in rows:
        if row["resource"] == "spend":
            line(row["entity"], "all models", [row["consumed"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["calls", "bill"])
    parser.add_argument("url", help="where `weir dev` listens")
    arguments = parser.parse_args()
    weir = f"{arguments.url.rstrip('/')}/v1/default"
    try:
        if arguments.command == "bill":
            bill(weir)
        else:
            for call in CALLS:
                serve(weir, call)
    except (Problem, OSError, ValueError) as error:
        sys.exit(f"{weir}: {error}")


if __name__ == "__main__":
    main()
