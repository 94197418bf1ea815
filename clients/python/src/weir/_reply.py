"""Reads a response, and tells Weir's answers from those of whatever stands in front of it."""

from collections.abc import Mapping
from typing import Any

import httpx

from . import _json
from ._errors import Refused, Unavailable, WeirError
from ._models import Limit, read

RATE_LIMIT_HEADERS = (
    "Retry-After",
    "X-RateLimit-Limit",
    "X-RateLimit-Remaining",
    "X-RateLimit-Reset",
    "RateLimit-Policy",
    "RateLimit",
)
REFUSALS = ((429, "quota-exceeded"), (402, "used-up"), (403, "disabled"))


def rate_limit_headers(response: httpx.Response) -> Mapping[str, str]:
    return httpx.Headers({name: response.headers[name] for name in RATE_LIMIT_HEADERS if name in response.headers})


def body_of(response: httpx.Response) -> dict[str, Any]:
    """Gives a success's JSON, or raises what the response stands for."""
    try:
        body = _json.loads(response.content)
    except ValueError:
        body = None
    if isinstance(body, dict):
        if response.is_success:
            return body
        if isinstance(body.get("code"), str) and body.get("status") == response.status_code:
            raise _problem(response, body)
    raise _foreign(response)


def _problem(response: httpx.Response, problem: dict[str, Any]) -> WeirError:
    status = response.status_code
    code = problem["code"]
    message = f"{status} {code}: {problem.get('detail')}"
    if (status, code) in REFUSALS:
        return Refused(
            message,
            status=status,
            code=code,
            body=response.content,
            retry_after=problem.get("retry_after_ms", 0) / 1000 if status == 429 else None,
            limits=tuple(read(Limit, limit) for limit in problem.get("limits", ())),
            headers=rate_limit_headers(response),
        )
    kind = Unavailable if status == 503 or code == "in-progress" else WeirError
    return kind(message, status=status, code=code, body=response.content)


def _foreign(response: httpx.Response) -> WeirError:
    status = response.status_code
    message = f"{status} from {response.url.host}, but not from Weir: {response.text[:200]!r}"
    if status == 403:
        message += ". API Gateway says this to a call that is unsigned, or whose role lacks the grant"
    kind = Unavailable if status in (408, 429) or status >= 500 else WeirError
    return kind(message, status=status, body=response.content)
