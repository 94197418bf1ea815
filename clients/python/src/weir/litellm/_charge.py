"""One call's lease, from its admission to its settlement. LiteLLM tells of these in separate hooks."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack

from .._lease import Lease
from ._tokens import Meter, Tokens

# A reply waits for its settlement, so that the client's next call finds the slot free, but not through an outage.
SETTLE_WAIT = 1.0
# 408 is a timeout, and 499 a client that left. Either way the provider had the prompt.
_CUT_OFF = (408, 499)

_holders: set[asyncio.Task[None]] = set()  # The event loop holds its tasks only weakly.


class Charge:
    """The first word of how the call ended is the one that counts."""

    def __init__(self, lease: Lease, teams: int, meter: Meter | None) -> None:
        """A call without a `meter` is charged no tokens."""
        self.lease = lease
        self._teams = teams
        self._meter = meter
        self._stream: object = None
        self._count: Callable[[], Tokens] | None = None
        self._ended = asyncio.Event()

    async def open(self) -> None:
        stack = AsyncExitStack()
        await stack.enter_async_context(self.lease)
        self._holder = asyncio.create_task(self._hold(stack))
        _holders.add(self._holder)
        self._holder.add_done_callback(_holders.discard)
        # Some routes call no hook on success, and a cancelled request calls none at all.
        if request := asyncio.current_task():
            request.add_done_callback(self._request_ended)

    def replied(self, reply: object) -> None:
        if self._meter and not self._ended.is_set():
            self._meter.see(reply)
        self._end(self._meter.used if self._meter and self._meter.has_usage else None)

    def stream_began(self, stream: object) -> None:
        self._stream = stream

    def streamed(self, chunk: object) -> None:
        if self._meter:
            self._meter.see(chunk)
            self._meter.see_kept(self._stream)

    def stopped(self) -> None:
        """The provider had the prompt, and gave what was streamed."""
        if self._meter and not self._ended.is_set():
            self._meter.see_kept(self._stream)
        self._end(self._meter.used if self._meter else None)

    def failed(self, error: BaseException) -> None:
        if getattr(error, "status_code", None) in _CUT_OFF or (self._meter and self._meter.has_begun):
            self.stopped()
        else:
            self._end(Tokens)

    async def settled(self) -> None:
        """Cancelling this wait does not stop the settlement."""
        await asyncio.wait([self._holder], timeout=SETTLE_WAIT)

    def _request_ended(self, request: asyncio.Task[object]) -> None:
        if self._stream is not None:  # With keep-alive pings on, a stream outlives the task that began it.
            return
        if request.cancelled():
            self.stopped()
        elif error := request.exception():
            self.failed(error)
        else:
            self._end(None)

    def _end(self, count: Callable[[], Tokens] | None) -> None:
        """With no `count` the estimate stands."""
        if not self._ended.is_set():
            self._count = count
            self._ended.set()

    async def _hold(self, stack: AsyncExitStack) -> None:
        async with stack:
            await self._ended.wait()
            if self._count:
                amounts = (await asyncio.to_thread(self._count)).amounts()
                self.lease.consumed(amounts=amounts, also=[amounts] * self._teams)
