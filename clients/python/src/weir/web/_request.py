"""One view of a request, whatever serves it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from weir.web._rejection import problem


@dataclass(frozen=True)
class Request:
    """What a key function is given."""

    method: str
    path: str
    headers: Sequence[tuple[str, str]] = field(repr=False)
    """Each header line, with its name in lower case."""
    peer: str | None
    """The address of the connection's other end, if it has one."""
    raw: Any = field(default=None, repr=False)
    """The ASGI scope, WSGI environ or Lambda event."""

    def header(self, name: str) -> str | None:
        """The header's one value. A request that repeats it is answered with a 400.

        Otherwise a caller could show the app one key, and Weir another.
        """
        values = self.header_values(name)
        if len(values) > 1:
            raise problem(400, "invalid-request", f"the header {name} is repeated")
        return values[0] if values else None

    def header_values(self, name: str) -> list[str]:
        return [value for each, value in self.headers if each == name.lower()]


def text(wire: bytes) -> str:
    """Reads UTF-8. Other bytes become surrogates, which no id may hold."""
    return wire.decode("utf-8", "surrogateescape")
