"""The gateway's back office, which sells credit packs and prints the bill."""

import argparse
import sys
from collections.abc import Mapping
from decimal import Decimal

from weir import Weir, WeirError

UNITS = ("requests", "input_tokens", "cached_tokens", "output_tokens", "usd")


def sell_pack(weir: Weir, organisation: str, dollars: int, payment_id: str) -> None:
    pack = weir.top_up(
        organisation, "all-models", limit="budget", amount=dollars, expires="never", idempotency_key=payment_id
    )
    print(f"{organisation} has ${pack.remaining}")


def bill(weir: Weir) -> None:
    """Prints the latest month that has usage."""
    rows = list(weir.usage(window="month"))
    if not rows:
        sys.exit("No usage yet. It trails the calls a little.")
    month = max(row.start for row in rows)
    rows = [row for row in rows if row.start == month]
    rows.sort(key=lambda row: (row.entity, row.resource))

    print(f"Bill for {month:%Y-%m}          requests    input   cached   output       usd")
    # `direct` counts each call once, where it was made, so it can be summed.
    for row in rows:
        if row.direct:
            print_line(row.entity, row.resource, [row.direct])
    print_line("total", "", [row.direct for row in rows])
    # `consumed` takes in what came from an organisation's keys.
    for row in rows:
        if row.entity.startswith("org:") and row.resource == "all-models":
            print_line(row.entity, row.resource, [row.consumed])


def print_line(entity: str, resource: str, amounts: list[Mapping[str, Decimal]]) -> None:
    *counts, usd = (sum(each.get(unit, 0) for each in amounts) for unit in UNITS)
    figures = "".join(f"{count:9}" for count in counts)
    print(f"{entity:13}{resource:12}{figures}{usd:10.6f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("bill")
    pack = commands.add_parser("pack")
    pack.add_argument("organisation")
    pack.add_argument("dollars", type=int)
    pack.add_argument("payment_id")
    arguments = parser.parse_args()
    try:
        if arguments.command == "pack":
            sell_pack(Weir(), arguments.organisation, arguments.dollars, arguments.payment_id)
        else:
            bill(Weir())
    except (WeirError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
