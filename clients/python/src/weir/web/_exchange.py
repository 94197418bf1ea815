"""An ASGI request and its response, with the leases that last as long as they do."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import AsyncExitStack
from typing import Any

from weir import Lease
from weir.web._rejection import rejecting
from weir.web._request import Request, text
from weir.web._rule import ending, headers_to_add

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_STARTS = ("http.response.start", "websocket.http.response.start", "websocket.accept")


def request_of(scope: Scope) -> Request:
    headers = [(text(name).lower(), text(value)) for name, value in scope["headers"]]
    client = scope.get("client")
    peer = client[0] if client else None
    return Request(scope.get("method", "GET"), scope["path"], headers, peer, scope)


class HungUp(OSError):
    """What ASGI asks `send` to raise once the client has gone."""


class Inbox:
    """The client's messages, read ahead on demand to learn that it has hung up.

    Uvicorn drops what is sent after that without a word, so an app that streams and does not
    listen would keep its slot for ever.
    """

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._unread: deque[Message] = deque()
        self._turn = asyncio.Lock()
        self._listeners = 0

    async def receive(self) -> Message:
        if self._unread:
            return self._unread.popleft()
        self._listeners += 1
        try:
            async with self._turn:
                return self._unread.popleft() if self._unread else await self._receive()
        finally:
            self._listeners -= 1

    async def read_ahead(self) -> None:
        while True:
            async with self._turn:
                message = await self._receive()
                self._unread.append(message)
            # An upload is left for the app to read, so that it does not pile up here.
            if message["type"] != "http.request" or message.get("more_body"):
                return

    def has_unnoticed_hang_up(self) -> bool:
        hung_up = any(message["type"] == "http.disconnect" for message in self._unread)
        return hung_up and not self._listeners


class Exchange:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._inbox = Inbox(receive)
        self._send = send
        self._leases: list[Lease] = []
        self._status: int | None = None
        self._reading_ahead: asyncio.Task[None] | None = None

    async def admit(self, lease: Lease) -> None:
        with rejecting(lease.entity):
            await lease.__aenter__()
        self._leases.append(lease)

    async def run(self, app: App, scope: Scope) -> None:
        try:
            await app(scope, self._inbox.receive, self._forward)
        except HungUp:
            pass
        finally:
            if self._reading_ahead is not None:
                self._reading_ahead.cancel()
            await self._settle()

    async def _forward(self, message: Message) -> None:
        if self._leases and message["type"] in _STARTS:
            self._status = message.get("status", 101)
            message = self._with_headers(message)
        elif self._leases and message["type"] == "http.response.body":
            if not message.get("more_body"):
                # First, so that the client's next request finds the slot free.
                await self._settle()
            elif self._inbox.has_unnoticed_hang_up():
                raise HungUp
            elif self._reading_ahead is None:
                self._reading_ahead = asyncio.create_task(self._inbox.read_ahead())
        await self._send(message)

    def _with_headers(self, start: Message) -> Message:
        headers = list(start.get("headers") or ())
        for lease in reversed(self._leases):
            added = headers_to_add(lease, (text(name) for name, _ in headers))
            headers += [(name.encode(), value.encode()) for name, value in added]
        return {**start, "headers": headers}

    async def _settle(self) -> None:
        async with AsyncExitStack() as stack:
            while self._leases:
                stack.push_async_callback(self._leases.pop().__aexit__, *ending(self._status))
