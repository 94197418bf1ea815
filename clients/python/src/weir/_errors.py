from collections.abc import Mapping

from ._models import Limit


class WeirError(Exception):
    """A call failed. `code` is the HTTP API's, or None if the answer was not Weir's. `status` is None with no answer."""

    def __init__(self, message: str, *, status: int | None = None, code: str | None = None, body: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.body = body


class Unavailable(WeirError):
    """No decision could be had: no answer, Weir's 503, or a gateway's own 429 or 5xx."""


class Refused(WeirError):
    """Weir said no: not yet (429), used up (402), or blocked or disabled (403).

    `retry_after` is in seconds, and None if no wait helps. `headers` are the rate limit headers and `Retry-After`.
    `body` is Weir's `application/problem+json`.
    """

    status: int
    code: str

    def __init__(
        self,
        message: str,
        *,
        status: int = 429,
        code: str = "quota-exceeded",
        body: bytes = b"",
        retry_after: float | None = None,
        limits: tuple[Limit, ...] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message, status=status, code=code, body=body)
        self.retry_after = retry_after
        self.limits = limits
        self.headers: Mapping[str, str] = headers or {}
