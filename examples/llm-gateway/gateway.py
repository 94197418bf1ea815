"""An LLM gateway on Weir. `calls` plays some customers' calls, and `bill` adds them up."""

import argparse
import json
import sys
import time
import uuid
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

Json = dict[str, Any]

CHUNK_TOKENS = 250


@dataclass
class Call:
    key: str
    model: str
    prompt_tokens: int
    max_tokens: int = 2_000
    # What the pretend model does with it:
    cached_tokens: int = 0
    reply_tokens: int = 1_000
    fails: bool = False


@dataclass
class Usage:
    """A provider's running count. As with OpenAI, the prompt includes its cached part."""

    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


class ModelError(Exception):
    pass


def pretend_model(call: Call) -> Iterator[Usage]:
    if call.fails:
        raise ModelError("the model is overloaded")
    for written in range(CHUNK_TOKENS, call.reply_tokens + 1, CHUNK_TOKENS):
        yield Usage(call.prompt_tokens, call.cached_tokens, written)


class Problem(Exception):
    """An error reply from Weir."""

    def __init__(self, body: Json) -> None:
        super().__init__(f"{body['status']} {body['detail']}")
        self.code: str = body["code"]


@dataclass
class Gateway:
    weir: str
    renew_every_s: float

    def send(self, route: str, body: Json | None = None, key: str = "") -> Json:
        """Resends after a fault. That is safe: keys and leases each apply only once."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Idempotency-Key": key} if key else {}
        request = Request(f"{self.weir}/{route}", data, headers)
        pauses = [1, 2]
        while True:
            try:
                with urlopen(request, timeout=30) as reply:
                    return dict(json.load(reply, parse_float=Decimal))
            except HTTPError as error:
                problem = Problem(json.load(error))
                if problem.code not in ("unavailable", "in-progress") or not pauses:
                    raise problem from None
            except OSError:
                if not pauses:
                    raise
            time.sleep(pauses.pop(0))

    def chat(self, call: Call) -> Generator[Usage, None, None]:
        """Streams a reply. However that ends, its slot is freed and its use is charged."""
        most = {"input_tokens": call.prompt_tokens, "output_tokens": call.max_tokens}
        body = {"entity": call.key, "resource": call.model, "consume": most}
        lease = self.send("acquire", body, key=str(uuid.uuid4()))["lease"]
        renewed_at = time.monotonic()
        usage = None
        try:
            for usage in pretend_model(call):
                if time.monotonic() - renewed_at >= self.renew_every_s:
                    lease = self.send("renew", {"lease": lease})["lease"]
                    renewed_at = time.monotonic()
                yield usage
        finally:
            if usage is None:
                self.send("release", {"lease": lease})
            else:
                self.send("settle", {"lease": lease, "consumed": priced_units(usage)})

    def sell_pack(self, organisation: str, dollars: int, payment_id: str) -> None:
        body = {
            "entity": organisation,
            "resource": "all-models",
            "limit": "budget",
            "amount": dollars,
            "expires": "never",
        }
        self.send("top-up", body, key=payment_id)

    def budget(self, organisation: str) -> Json:
        reply = self.send("check", {"entity": organisation, "resource": "all-models"})
        limits: list[Json] = reply["limits"]
        return next(limit for limit in limits if limit["name"] == "budget")

    def monthly_usage(self) -> Iterator[Json]:
        query = {"window": "month"}
        while True:
            page = self.send(f"usage?{urlencode(query)}")
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]


def priced_units(usage: Usage) -> dict[str, int]:
    """Each token goes under one unit, or it would be paid for twice."""
    return {
        "input_tokens": usage.prompt_tokens - usage.cached_tokens,
        "cached_tokens": usage.cached_tokens,
        "output_tokens": usage.completion_tokens,
    }


def play(gateway: Gateway) -> None:
    """The customers."""

    def read(call: Call) -> None:
        try:
            *_, last = gateway.chat(call)
            print(f"{call.key} got {last.completion_tokens} tokens")
        except (Problem, ModelError) as error:
            print(f"{call.key} got nothing: {error}")

    read(Call("key:chatbot", "large-model", 12_000, cached_tokens=8_000))
    read(Call("key:chatbot", "small-model", 3_000, fails=True))
    read(Call("key:stranger", "small-model", 3_000))

    indexing = Call("key:indexer", "small-model", 20_000)
    streams = [gateway.chat(indexing), gateway.chat(indexing)]
    for stream in streams:
        next(stream)
    print("key:indexer has two streams open")
    read(indexing)
    for stream in streams:
        stream.close()
    print("key:indexer hangs up on both")
    read(indexing)

    essay = Call("key:laptop", "large-model", 4_000, reply_tokens=1_750)
    read(essay)
    read(essay)
    gateway.sell_pack("org:tiny", 5, payment_id="payment-17")
    print("org:tiny buys a pack for $5")
    read(essay)
    budget = gateway.budget("org:tiny")
    print(
        f"org:tiny has ${budget['remaining']}, of which ${budget['credits']} is credit"
    )


def bill(gateway: Gateway) -> None:
    """Prints the latest month that has usage."""
    rows = list(gateway.monthly_usage())
    if not rows:
        sys.exit("No usage yet. It trails the calls a little.")
    month = max(row["start"] for row in rows)
    rows = [row for row in rows if row["start"] == month]
    rows.sort(key=lambda row: (row["entity"], row["resource"]))

    def line(entity: str, resource: str, amounts: list[Json]) -> None:
        units = ("requests", "input_tokens", "cached_tokens", "output_tokens", "usd")
        *counts, usd = (sum(each.get(unit, 0) for each in amounts) for unit in units)
        figures = "".join(f"{count:9}" for count in counts)
        print(f"{entity:13}{resource:12}{figures}{usd:10.6f}")

    print(f"Bill for {month[:7]:16} requests    input   cached   output       usd")
    # `direct` counts each call once, where it was made, so it can be summed.
    for row in rows:
        if row["direct"]:
            line(row["entity"], row["resource"], [row["direct"]])
    line("total", "", [row["direct"] for row in rows])
    # `consumed` takes in what came from an organisation's keys.
    for row in rows:
        if row["entity"].startswith("org:") and row["resource"] == "all-models":
            line(row["entity"], row["resource"], [row["consumed"]])


def main() -> None:
    commands = {"calls": play, "bill": bill}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("url", help="where `weir dev` listens")
    parser.add_argument(
        "--renew-every",
        type=float,
        default=30,
        metavar="SECONDS",
        help="how often a stream renews its slot (default: 30)",
    )
    arguments = parser.parse_args()
    weir = f"{arguments.url.rstrip('/')}/v1/default"
    try:
        commands[arguments.command](Gateway(weir, arguments.renew_every))
    except (Problem, OSError, ValueError) as error:
        sys.exit(f"{weir}: {error}")


if __name__ == "__main__":
    main()
