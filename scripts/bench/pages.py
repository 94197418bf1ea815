"""Which table is made from which parts of the benchmark, and where it stands."""

import contextlib
import io
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from . import bill, busy, headlines, machine, overhead, starts, workloads
from .markdown import replace_table
from .programs import Runs


class Table(NamedTuple):
    name: str
    show: Callable[[dict[str, Runs]], None]
    parts: Collection[str]
    # Whether it can be shown with any, or only with all, of its parts.
    needs: Callable[[list[bool]], bool] = any
    page: Path = Path("docs/performance.md")


TABLES = [
    Table("costs", workloads.show_costs, workloads.WORKLOADS),
    Table("times", workloads.show_times, workloads.TIMED),
    Table("busy", busy.show, busy.LOADS),
    Table("overhead", overhead.show, overhead.PARTS),
    Table("start", starts.show, ["start"]),
    Table("bill", bill.show, ["zipf"]),
    Table("machine", machine.show, ["machine"]),
    Table("headlines", headlines.show, headlines.PARTS, all, Path("README.md")),
]


def show(measured: dict[str, Runs]) -> None:
    for table in TABLES:
        if table.needs([part in measured for part in table.parts]):
            table.show(measured)


def write(measured: dict[str, Runs]) -> None:
    for table in TABLES:
        if all(part in measured for part in table.parts):
            with contextlib.redirect_stdout(io.StringIO()) as text:
                table.show(measured)
            replace_table(table.page, table.name, text.getvalue())
