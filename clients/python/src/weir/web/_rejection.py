"""The answers that a wrapper gives in place of the app's."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus

from weir import Refused, Unavailable, WeirError

log = logging.getLogger("weir")


class Rejection(Exception):
    """A whole HTTP response, with a problem as its body."""

    def __init__(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        super().__init__(status, body)
        self.status = status
        self.body = body
        self.headers = {
            **{name.lower(): value for name, value in headers.items()},
            "content-type": "application/problem+json",
            "content-length": str(len(body)),
        }


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Rejection:
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": code,
        "detail": detail,
    }
    return Rejection(status, json.dumps(body).encode(), headers or {})


@contextmanager
def rejecting() -> Iterator[None]:
    """Goes round an acquire. Other errors than these are the app's own mistakes, and pass."""
    try:
        yield
    except Refused as refused:
        raise Rejection(refused.status, refused.body, refused.headers) from refused
    except Unavailable as error:
        # The cause can name Weir's address, so only the log has it.
        log.error("Answering 503: %s", error)
        detail = "the rate limiter is not answering"
        raise problem(503, "unavailable", detail, {"retry-after": "1"}) from error
    except WeirError as error:
        if error.code != "exceeds-capacity":
            raise
        raise Rejection(422, error.body, {}) from error
