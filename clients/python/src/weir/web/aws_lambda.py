"""A decorator for Lambda handlers behind API Gateway, with either payload version."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, Any

from weir import Lease, Weir, _json
from weir.web._rejection import Rejection, rejecting
from weir.web._request import Request
from weir.web._rule import Key, Options, Rule, ending, headers_to_add

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["current_lease", "rate_limit"]

Event = dict[str, Any]
Handler = Callable[[Any, Any], Any]

_lease: ContextVar[Lease] = ContextVar("weir.lease")


def current_lease() -> Lease:
    """The lease of the request that the handler is serving."""
    try:
        return _lease.get()
    except LookupError:
        raise RuntimeError("current_lease() was called outside a rate-limited handler") from None


def rate_limit(weir: Weir, *, key: Key, **options: Unpack[Options]) -> Callable[[Handler], Handler]:
    """Limits each request. The lease is settled before the handler returns, and Lambda freezes."""
    rule = Rule(weir, **options)

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def limited(event: Event, context: Any) -> Any:
            request = _request_of(event)
            try:
                if rule.skips(request):
                    return handler(event, context)
                lease = rule.lease(key(request), request)
                with rejecting(lease.entity):
                    lease.__enter__()
            except Rejection as rejection:
                body = rejection.body.decode()
                return {"statusCode": rejection.status, "headers": rejection.headers, "body": body}
            status = None
            token = _lease.set(lease)
            try:
                response = _in_full(handler(event, context), event)
                status = int(response["statusCode"])
            finally:
                _lease.reset(token)
                lease.__exit__(*ending(status))
            return _with_headers(response, lease)

        return limited

    return decorate


def _request_of(event: Event) -> Request:
    context = event.get("requestContext") or {}
    lines = {name: [value] for name, value in (event.get("headers") or {}).items()}
    lines.update(event.get("multiValueHeaders") or {})
    headers = [(name.lower(), value) for name, values in lines.items() for value in values]
    if "http" in context:
        http = context["http"]
        headers += [("cookie", "; ".join(event["cookies"]))] if event.get("cookies") else []
        return Request(http["method"], http["path"], headers, http.get("sourceIp"), event)
    if "httpMethod" in event:
        peer = (context.get("identity") or {}).get("sourceIp")
        return Request(event["httpMethod"], event["path"], headers, peer, event)
    raise ValueError("the event is not an API Gateway request, of payload version 1.0 or 2.0")


def _in_full(result: Any, event: Event) -> Event:
    """Version 2.0 lets a handler return a bare body, which leaves no place for headers."""
    if isinstance(result, dict) and "statusCode" in result:
        return result
    if "httpMethod" in event:
        raise ValueError("with payload version 1.0, the handler must return a statusCode")
    # Lambda's own encoder takes a Decimal, as boto3 gives for every number in DynamoDB.
    body = result if isinstance(result, str) else _json.dumps(result)
    return {"statusCode": 200, "headers": {"content-type": "application/json"}, "body": body}


def _with_headers(response: Event, lease: Lease) -> Event:
    headers = response.get("headers") or {}
    added = headers_to_add(lease, [*headers, *(response.get("multiValueHeaders") or {})])
    return {**response, "headers": {**headers, **dict(added)}}
