"""A FastAPI dependency."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Response, params
from fastapi.requests import HTTPConnection

from weir import Lease, OnError, Weir
from weir.web._exchange import App, Exchange, Receive, Scope, Send, request_of
from weir.web._rejection import Rejection
from weir.web._request import Request
from weir.web._rule import Amounts, Rule

__all__ = ["install", "rate_limit"]

_EXCHANGE = "weir.exchange"


def install(app: FastAPI) -> None:
    """Readies an app for `rate_limit`.

    A dependency alone can neither add headers to a `Response` that a route returns, nor choose the
    body of an error.
    """
    app.add_middleware(_Exchanges)
    app.exception_handler(_Rejected)(_answer)


def rate_limit(
    weir: Weir,
    *,
    key: Callable[[Request], str | Awaitable[str | None] | None] | params.Depends,
    resource: str | Callable[[Request], str] | params.Depends = "default",
    amounts: Amounts | Callable[[Request], Amounts] | params.Depends | None = None,
    max_wait: float = 0,
    on_error: OnError = "charge",
) -> Callable[..., Awaitable[Lease]]:
    """Makes a dependency that admits the request, and gives its lease.

    `key`, `resource` and `amounts` may each be a `Depends(...)`, to read the user or the body.
    """
    rule = Rule(weir, max_wait=max_wait, on_error=on_error)
    key_dependency = _dependency(key)
    resource_dependency = _dependency(resource)
    amounts_dependency = _dependency(amounts)

    async def admit(
        connection: HTTPConnection,
        key: Any = key_dependency,
        resource: Any = resource_dependency,
        amounts: Any = amounts_dependency,
    ) -> Lease:
        exchange: Exchange | None = connection.scope.get(_EXCHANGE)
        if exchange is None:
            raise RuntimeError("call weir.web.fastapi.install(app) before using rate_limit")
        request = request_of(connection.scope)
        try:
            if callable(key):
                key = key(request)
            if isinstance(key, Awaitable):
                key = await key
            lease = replace(rule, resource=resource, amounts=amounts).lease(key, request)
            await exchange.admit(lease)
        except Rejection as rejection:
            raise _Rejected(rejection) from rejection
        return lease

    return admit


def _dependency(option: object) -> Any:
    async def constant() -> object:
        return option

    return option if isinstance(option, params.Depends) else Depends(constant)


class _Exchanges:
    def __init__(self, app: App) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)
        exchange = Exchange(receive, send)
        scope[_EXCHANGE] = exchange
        await exchange.run(self._app, scope)


class _Rejected(HTTPException):
    """An `HTTPException`, so that a mounted app without our handler still gets the status right."""

    def __init__(self, rejection: Rejection) -> None:
        headers = {name: value for name, value in rejection.headers.items() if not name.startswith("content-")}
        super().__init__(rejection.status, headers=headers)
        self.rejection = rejection


async def _answer(_: HTTPConnection, rejected: _Rejected) -> Response:
    rejection = rejected.rejection
    return Response(rejection.body, rejection.status, rejection.headers)
