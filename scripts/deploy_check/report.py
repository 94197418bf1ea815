"""How a step states what it saw."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
PATIENCE_S = 60


class Failed(Exception):
    """The stack did not do what a step expects."""


def expect(what: str, seen: T, wanted: T, context: object = "") -> None:
    if seen != wanted:
        raise Failed(f"{what}: saw {seen!r}, wanted {wanted!r} {context}")
    print(f"  ok  {what}: {seen}")


def eventually(what: str, look: Callable[[], T], wanted: T) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while (seen := look()) != wanted and time.monotonic() < deadline:
        time.sleep(0.5)
    expect(what, seen, wanted)
