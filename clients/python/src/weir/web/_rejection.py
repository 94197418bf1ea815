"""The answers that a wrapper gives in place of the app's."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus

from weir import Refused, Unavailable, WeirError
from weir.web._end_user import own_body, own_headers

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
def rejecting(entity: str) -> Iterator[None]:
    """Goes round an acquire. Other errors than these are the app's own mistakes, and pass."""
    try:
        yield
    except Refused as refused:
        # Weir's own words for a 403 or a 422 can name a parent.
        if refused.status == 403:
            raise problem(403, refused.code, "access to this resource is disabled") from refused
        headers = own_headers(refused.headers, refused.limits, entity)
        raise Rejection(refused.status, own_body(refused, entity), headers) from refused
    except Unavailable as error:
        # The cause can name Weir's address, so only the log has it.
        log.error("Answering 503: %s", error)
        detail = "the rate limiter is not answering"
        raise problem(503, "unavailable", detail, {"retry-after": "1"}) from error
    except WeirError as error:
        if error.code != "exceeds-capacity":
            raise
        raise problem(422, error.code, "a limit on this resource can never hold this request") from error
