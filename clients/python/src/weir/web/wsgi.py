"""Middleware for any WSGI app."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from weir import Lease, Weir
from weir.web._rejection import Rejection, rejecting
from weir.web._request import Request, text
from weir.web._rule import LEASE, Key, Options, Rule, ending, headers_to_add

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication, WSGIEnvironment
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware"]


class RateLimitMiddleware:
    """Limits each request. The app finds its lease in `environ["weir.lease"]`."""

    def __init__(self, app: WSGIApplication, weir: Weir, *, key: Key, **options: Unpack[Options]) -> None:
        self._app = app
        self._key = key
        self._rule = Rule(weir, **options)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = _request_of(environ)
        try:
            if self._rule.skips(request):
                return self._app(environ, start_response)
            lease = self._rule.lease(self._key(request), request)
            with rejecting(lease.entity):
                lease.__enter__()
        except Rejection as rejection:
            status = f"{rejection.status} {HTTPStatus(rejection.status).phrase}"
            start_response(status, list(rejection.headers.items()))
            return [rejection.body]
        environ[LEASE] = lease
        return _Response(self._app, environ, start_response, lease)


def _request_of(environ: WSGIEnvironment) -> Request:
    # WSGI gives bytes as Latin-1 strings.
    headers = [
        (name.removeprefix("HTTP_").replace("_", "-").lower(), text(value.encode("latin-1")))
        for name, value in environ.items()
        if name.startswith("HTTP_") or name in ("CONTENT_TYPE", "CONTENT_LENGTH")
    ]
    path = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
    peer = environ.get("REMOTE_ADDR") or None
    return Request(environ["REQUEST_METHOD"], text(path.encode("latin-1")), headers, peer, environ)


class _Response:
    """The app's response, which holds the lease. A server closes it however the request ends."""

    def __init__(
        self,
        app: WSGIApplication,
        environ: WSGIEnvironment,
        start_response: StartResponse,
        lease: Lease,
    ) -> None:
        self._start_response = start_response
        self._lease = lease
        self._status: int | None = None
        self._length: int | None = None
        self._settlement = ExitStack()
        self._settlement.callback(lambda: lease.__exit__(*ending(self._status)))
        with self._settlement:
            self._body = app(environ, self._start)
            self._settlement = self._settlement.pop_all()

    def _start(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Callable[[bytes], object]:
        added = headers_to_add(self._lease, (name for name, _ in headers))
        write = self._start_response(status, [*headers, *added], exc_info)
        self._status = int(status[:3])
        lengths = (value for name, value in headers if name.lower() == "content-length")
        self._length = next(map(int, lengths), None)
        return write

    def __iter__(self) -> Iterator[bytes]:
        # The end is held back until the lease is settled, so that the client's next request finds
        # the slot free.
        sent = 0
        end = []
        for chunk in self._body:
            sent += len(chunk)
            if self._length is not None and sent >= self._length:
                end.append(chunk)
            else:
                yield chunk
        self._settlement.close()
        yield from end

    def close(self) -> None:
        with self._settlement:
            if hasattr(self._body, "close"):
                self._body.close()
