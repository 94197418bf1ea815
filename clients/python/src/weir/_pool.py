import asyncio
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from ._settings import Settings
from ._signing import Signer

CONNECTIONS = 64
IDLE_SECONDS = 50.0


class Pool:
    """A client's connections and signer, which belong to one event loop, and so to one process.

    Each connection has its own httpx client, since one with many spends time on each request that grows with the
    square of their number.
    """

    def __init__(self, settings: Settings) -> None:
        self.loop = asyncio.get_running_loop()
        self.signer = Signer(settings.region) if settings.sign else None
        url = httpx.URL(settings.base)
        self._use_proxies = url.host not in ("127.0.0.1", "::1", "localhost")
        self._tls = httpx.create_ssl_context()
        self._turns = asyncio.Semaphore(CONNECTIONS)
        self._idle: list[httpx.AsyncClient] = []
        # After a fork the old loop never runs again, which leaves the parent's connections alone.
        weakref.finalize(self, _close_soon, self.loop, self._idle).atexit = False

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[httpx.AsyncClient]:
        """Lends the one that was used last, which is the likeliest to be open."""
        async with self._turns:
            http = self._idle.pop() if self._idle else self._new()
            try:
                yield http
            finally:
                self._idle.append(http)

    def _new(self) -> httpx.AsyncClient:
        limits = httpx.Limits(max_connections=None, keepalive_expiry=IDLE_SECONDS)
        return httpx.AsyncClient(timeout=None, limits=limits, verify=self._tls, trust_env=self._use_proxies)


def _close_soon(loop: asyncio.AbstractEventLoop, clients: list[httpx.AsyncClient]) -> None:
    for http in clients:
        loop.call_soon_threadsafe(lambda each: loop.create_task(each.aclose()), http)
