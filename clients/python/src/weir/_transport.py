"""Sends calls: connections, signing and retries. Everything here runs on the engine's loop."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import anyio
import httpx

from . import _json
from ._clock import Clock
from ._errors import Unavailable
from ._pool import Pool
from ._reply import body_of, rate_limit_headers
from ._settings import Settings
from ._signing import Signer

BACKOFF = (0.05, 0.25, 1.0)
NOTHING_SENT = (httpx.ConnectError, httpx.ProxyError)


@dataclass(frozen=True)
class Reply:
    body: dict[str, Any]
    headers: Mapping[str, str]


class Transport:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.clock = Clock()
        self._pool: Pool | None = None

    async def close(self) -> None:
        """Calls that are under way keep the pool until they end."""
        self._pool = None

    async def call(
        self,
        method: str,
        route: str,
        body: Mapping[str, object] | None = None,
        *,
        query: Mapping[str, object] | None = None,
        key: str | None = None,
        repeatable: bool = False,
        least_timeout: float = 0,
    ) -> Reply:
        """Retries if that is safe: the call is `repeatable` or has an idempotency `key`, or nothing was sent."""
        url = f"{self.settings.base}/{route}"
        if parameters := _json.present(query or {}):
            url += "?" + urlencode(parameters, quote_via=quote)  # A + for a space would spoil the signature.
        content = b"" if body is None else _json.dumps(body).encode()
        repeatable = repeatable or key is not None
        timeout = max(self.settings.timeout, least_timeout)
        deadline = time.monotonic() + timeout
        pauses = iter(BACKOFF if repeatable else BACKOFF[:2])
        while True:
            try:
                response = await self._attempt(method, url, content, key, timeout)
                return Reply(body_of(response), rate_limit_headers(response))
            except Unavailable as error:
                pause = next(pauses, None)
                if pause is None:
                    raise
                if not repeatable:
                    timeout = deadline - time.monotonic() - pause
                    if timeout <= 0 or not isinstance(error.__cause__, NOTHING_SENT):
                        raise
            await self.clock.back_off(pause)

    async def _attempt(self, method: str, url: str, content: bytes, key: str | None, timeout: float) -> httpx.Response:
        if self._pool is None or self._pool.loop is not asyncio.get_running_loop():
            self._pool = Pool(self.settings)
        pool = self._pool
        headers = {"Content-Type": b"application/json", "User-Agent": b"weir-client-python"}
        if key is not None:
            headers["Idempotency-Key"] = key.encode()
        if self.settings.token:
            headers["Authorization"] = f"Bearer {self.settings.token}".encode()
        request = httpx.Request(method, url, content=content, headers=[(k.encode(), v) for k, v in headers.items()])
        try:
            with anyio.fail_after(timeout):
                async with pool.connection() as http:
                    if pool.signer:
                        return await _send_signed(http, pool.signer, request)
                    return await http.send(request)
        except TimeoutError as error:
            raise Unavailable(f"no answer from {self.settings.base} in {timeout:.3g} s") from error
        except (httpx.RequestError, OSError) as error:
            raise Unavailable(f"no answer from {self.settings.base}: {error!r}") from error


async def _send_signed(http: httpx.AsyncClient, signer: Signer, request: httpx.Request) -> httpx.Response:
    for may_resend in (True, False):
        keys = await signer.keys()
        request.headers.pop("X-Amz-Security-Token", None)
        request.headers.update(signer.headers(keys, request.method, str(request.url), request.content))
        response = await http.send(request)
        # What the gateway rejects never reaches Weir, so even a plain acquire can be sent again, with newer keys.
        rejected = response.status_code == 403 and "problem+json" not in response.headers.get("Content-Type", "")
        if not (may_resend and rejected and await signer.rotated(keys)):
            break
    return response
