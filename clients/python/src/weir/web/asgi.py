"""Middleware for any ASGI app that runs on asyncio."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from weir import Weir
from weir.web._exchange import App, Exchange, Receive, Scope, Send, request_of
from weir.web._rejection import Rejection
from weir.web._request import Request
from weir.web._rule import LEASE, Options, Rule

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware"]


class RateLimitMiddleware:
    """Limits each request and WebSocket. The app finds its lease in `scope["weir.lease"]`."""

    def __init__(
        self,
        app: App,
        weir: Weir,
        *,
        key: Callable[[Request], str | Awaitable[str | None] | None],
        **options: Unpack[Options],
    ) -> None:
        self._app = app
        self._key = key
        self._rule = Rule(weir, **options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)
        request = request_of(scope)
        exchange = Exchange(receive, send)
        try:
            if not self._rule.skips(request):
                key = self._key(request)
                lease = self._rule.lease(await key if isinstance(key, Awaitable) else key, request)
                await exchange.admit(lease)
                scope[LEASE] = lease
        except Rejection as rejection:
            return await _reject(rejection, scope, send)
        await exchange.run(self._app, scope)


async def _reject(rejection: Rejection, scope: Scope, send: Send) -> None:
    kind = "http.response"
    if scope["type"] == "websocket":
        kind = "websocket.http.response"
        if kind not in (scope.get("extensions") or {}):
            # Such a server can only answer 403.
            return await send({"type": "websocket.close"})
    headers = [(name.encode(), value.encode()) for name, value in rejection.headers.items()]
    await send({"type": f"{kind}.start", "status": rejection.status, "headers": headers})
    await send({"type": f"{kind}.body", "body": rejection.body})
