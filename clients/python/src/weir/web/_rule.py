"""What the wrappers share: their options, and the lease that a request asks for."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypedDict

from weir import Amount, Lease, OnError, Weir
from weir.web._end_user import own_headers
from weir.web._rejection import problem
from weir.web._request import Request

Amounts = Mapping[str, Amount]
Key = Callable[[Request], str | None]

LEASE = "weir.lease"

_NOT_IN_AN_ID = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Options(TypedDict, total=False):
    resource: str | Callable[[Request], str]
    amounts: Amounts | Callable[[Request], Amounts] | None
    skip: Callable[[Request], bool] | None
    max_wait: float
    on_error: OnError


@dataclass(frozen=True)
class Rule:
    weir: Weir
    resource: str | Callable[[Request], str] = "default"
    amounts: Amounts | Callable[[Request], Amounts] | None = None
    skip: Callable[[Request], bool] | None = None
    max_wait: float = 0
    on_error: OnError = "charge"

    def __post_init__(self) -> None:
        # A bad option fails at start-up, not at the first request. This sends nothing.
        self.weir.lease("", on_error=self.on_error)

    def skips(self, request: Request) -> bool:
        return self.skip is not None and self.skip(request)

    def lease(self, key: str | None, request: Request) -> Lease:
        """A lease that is yet to be entered. Raises `Rejection` if the request cannot have one."""
        if key is None or key == "":
            raise problem(401, "no-key", "the request has no key to be limited by")
        _check_id("key", key)
        resource = self.resource(request) if callable(self.resource) else self.resource
        _check_id("resource", resource)
        amounts = self.amounts(request) if callable(self.amounts) else self.amounts
        return self.weir.lease(key, resource, amounts=amounts, max_wait=self.max_wait, on_error=self.on_error)


def _check_id(what: str, value: object) -> None:
    # Checked here, so that a bad id is not admitted while Weir is unreachable.
    if not isinstance(value, str):
        raise TypeError(f"the {what} must be a str, not {type(value).__name__}")
    if _NOT_IN_AN_ID.search(value) or not 1 <= len(value.encode()) <= 256:
        detail = f"the {what} must be 1 to 256 bytes of UTF-8 without control characters"
        raise problem(400, f"invalid-{what}", detail)


class HandlerFailed(Exception):
    """Tells a lease that `on_error` applies."""


def ending(status: int | None) -> tuple[type[HandlerFailed] | None, HandlerFailed | None, None]:
    """The arguments that end a lease, given the status that its handler answered with, if any.

    Frameworks turn exceptions into 500s, so the status is what tells of an error. Hanging up on a
    good answer is none, or a caller could read most of a stream and have it refunded.
    """
    if status is not None and status < 500:
        return None, None, None
    return HandlerFailed, HandlerFailed(), None


def headers_to_add(lease: Lease, present: Iterable[str]) -> list[tuple[str, str]]:
    """Weir's headers, but for those that the response has already."""
    taken = {name.lower() for name in present}
    headers = own_headers(lease.decision.headers, lease.decision.limits, lease.entity)
    return [(name, value) for name, value in headers.items() if name not in taken]
