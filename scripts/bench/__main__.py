"""Runs the parts of the benchmark, and prints the tables of docs/performance.md and the README."""

import argparse
import json
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import busy, machine, overhead, pages, starts, workloads
from .dev import WEIR_BIN
from .programs import WEIR_BENCH, Runs

PARTS: dict[str, Callable[[float], Runs]] = {
    "machine": machine.measure,
    "start": starts.measure,
    **{name: partial(busy.measure, name) for name in busy.LOADS},
    **overhead.PARTS,
    **{name: partial(workloads.measure, name) for name in workloads.WORKLOADS},
}
PROGRAMS = [
    WEIR_BENCH,
    WEIR_BIN,
    str(starts.BOOTSTRAP),
    "node",
    "nginx",
    "openssl",
    "redis-server",
]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "only",
        nargs="*",
        metavar="PART",
        help=f"of {', '.join(PARTS)}; the others keep their figures from the last run",
    )
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the length of each run"
    )
    parser.add_argument(
        "--write",
        action="store_true",
        help="also replaces each table in its page, if all its parts are measured",
    )
    options = parser.parse_args()
    if unknown := set(options.only) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if options.write and options.scale != 1:
        parser.error(
            "the pages describe runs at full scale, so --write takes no --scale"
        )
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"no such program: {', '.join(missing)}")
    return options


def main() -> None:
    options = arguments()
    kept = Path(f"target/benchmark-at-scale-{options.scale:g}.json")
    kept.parent.mkdir(exist_ok=True)
    measured: dict[str, Runs] = (
        json.loads(kept.read_text()) if options.only and kept.exists() else {}
    )
    failed = []
    for name in options.only or PARTS:
        began = time.monotonic()
        measured.pop(name, None)
        try:
            measured[name] = PARTS[name](options.scale)
        # Helpers end with sys.exit, and one part's failure should not lose the others.
        except (Exception, SystemExit):  # noqa: BLE001
            traceback.print_exc()
            failed.append(name)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
        kept.write_text(json.dumps(measured))

    pages.show(measured)
    if options.write:
        pages.write(measured)
    if failed:
        sys.exit(
            f"These parts failed, and can be run again by name: {' '.join(failed)}"
        )


main()
