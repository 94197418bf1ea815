"""Prints the tables of docs/performance.md."""

import math
from pathlib import Path


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def ratio(figure: float, to: float) -> str:
    """To two digits at least."""
    if not figure or not to:
        return ""
    times = figure / to
    return f"{times:,.{max(0, 1 - math.floor(math.log10(times)))}f}x"


def micros(millis: float) -> str:
    return f"{millis * 1000:,.{1 if abs(millis) < 0.1 else 0}f}"


def replace_table(page: Path, name: str, table: str) -> None:
    """Replaces what stands between the comments `<!-- benchmark: NAME -->` and `<!-- end -->`."""
    start, end = f"<!-- benchmark: {name} -->\n", "<!-- end -->"
    before, _, rest = page.read_text().partition(start)
    _, found, after = rest.partition(end)
    if not found:
        raise ValueError(f"{page} has no place for the table {name!r}")
    page.write_text(f"{before}{start}{table}\n{end}{after}")
