import asyncio
import weakref
from collections.abc import Callable, Sequence
from decimal import Decimal
from types import TracebackType
from typing import Literal

import anyio

from ._admission import admit, log
from ._engine import engine
from ._errors import WeirError
from ._models import Decision
from ._request import Amount, Amounts, Request, exact, key_for, settlement
from ._transport import Transport

OnError = Literal["charge", "refund"]


class Lease:
    """A charge that is acquired when its block starts, renewed while it runs, and settled when it ends.

    It is used once, with `with` or `async with`. Any thread, task or event loop may end it.
    """

    def __init__(
        self,
        transport: Transport,
        request: Request,
        max_wait: float,
        on_error: OnError,
        idempotency_key: str | bool | None,
    ) -> None:
        if on_error not in ("charge", "refund"):
            raise ValueError(f"on_error must be 'charge' or 'refund', not {on_error!r}")
        self.entity = request.entity
        self.lost = False
        """True once a renewal came too late, so that the slot may be someone else's."""
        self.settle_error: WeirError | None = None
        """Why the settlement failed, if it did. The estimate then stands."""
        self._transport = transport
        self._request = request
        self._max_wait = max_wait
        self._on_error = on_error
        self._key = key_for(idempotency_key)
        self._key_is_callers = isinstance(idempotency_key, str)
        self._totals: dict[str, Decimal] = {}
        self._also_totals: list[dict[str, Decimal]] = [{} for _ in request.also]
        self._decision: Decision | None = None
        self._token: str | None = None
        self._entered = False
        self._ended = False
        self._opened = asyncio.Event()
        self._stop_renewing: Callable[[], None] = lambda: None

    @property
    def decision(self) -> Decision:
        if self._decision is None:
            raise RuntimeError("the lease is not acquired yet: use it in `with` or `async with`")
        return self._decision

    def consumed(self, *, amounts: Amounts | None = None, also: Sequence[Amounts] = (), **units: Amount) -> None:
        """Sets the true totals so far, and sends nothing. Units that are never named keep their estimate.

        `also` has the totals of the lease's further requests, by position.
        """
        if self._ended:
            raise RuntimeError("the lease has ended: call consumed() inside its block")
        if len(also) > len(self._also_totals):
            raise ValueError(f"also has {len(also)} totals, but the lease has {len(self._also_totals)} such requests")
        totals = exact(amounts, units)
        also_totals = [exact(each) for each in also]
        self._totals.update(totals)
        for known, told in zip(self._also_totals, also_totals, strict=False):
            known.update(told)

    def __enter__(self) -> "Lease":
        self._use()
        try:
            engine.submit(self._open()).result()
        except BaseException:
            self._abandon()
            raise
        return self

    async def __aenter__(self) -> "Lease":
        self._use()
        try:
            await asyncio.wrap_future(engine.commit(self._open()))
        except BaseException:
            self._abandon()
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._end():
            engine.submit(self._close(failed=kind is not None)).result()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._end():
            closing = engine.commit(self._close(failed=kind is not None))
            # Starlette's cancel scopes cancel every await. The settlement would go on, but the block would end first.
            with anyio.CancelScope(shield=True):
                await asyncio.wrap_future(closing)

    def _use(self) -> None:
        if self._entered:
            raise RuntimeError("a lease is used once: call lease() again for another")
        self._entered = True

    def _end(self) -> bool:
        """Says whether this is the first time."""
        first = not self._ended
        self._ended = True
        return first

    async def _open(self) -> None:
        try:
            decision = await admit(self._transport, self._request, self._key, self._max_wait, lambda: not self._ended)
        finally:
            self._opened.set()
        self._decision = decision
        self._token = decision.lease
        ends = [end for end in (decision.holds_end_at, decision.lease_expires_at) if end]
        if ends and decision.checked_at:
            # Both times are the server's, so this machine's clock may be wrong.
            period = (min(ends) - decision.checked_at).total_seconds() / 3
            # A replay has the first answer's times, and may have little of them left.
            self._renew_after(0 if decision.replayed else period, period)

    def _abandon(self) -> None:
        """The caller left before its block began. An acquire that is on its way may yet be admitted."""

        async def give_back() -> None:
            await self._opened.wait()
            self._stop_renewing()
            # Under the caller's own key, its next try gets this same lease.
            if self._token and not self._key_is_callers:
                await self._settle("release", {"lease": self._token})

        self._end()
        engine.submit(give_back())

    def _renew_after(self, delay: float, period: float) -> None:
        # Weakly, so that a lease which is dropped without being ended does not hold its slot for ever.
        reference = weakref.ref(self)

        async def renew() -> None:
            if (lease := reference()) and not lease._ended:
                await lease._renew(period)

        self._stop_renewing = self._transport.clock.later(delay, renew)

    async def _renew(self, period: float) -> None:
        delay = period
        try:
            reply = await self._transport.call("POST", "renew", {"lease": self._token}, repeatable=True)
            self._token = reply.body.get("lease", self._token)
        except WeirError as error:
            if self._ended:
                return
            log.warning("Could not renew a lease: %s", error)
            if error.code in ("lease-expired", "already-settled", "invalid-lease"):
                self.lost = True
                return
            delay = period / 4
        if not self._ended:
            self._renew_after(delay, period)

    async def _close(self, failed: bool) -> None:
        self._stop_renewing()
        if self._token is None:
            return
        # Until it is settled, the caller's own key would be admitted again for nothing.
        must_settle = self.decision.holds_end_at is not None or self._key_is_callers
        if failed and self._on_error == "refund":
            await self._settle("release", {"lease": self._token})
        elif must_settle or self._corrected():  # A settlement is a transaction, and otherwise would change nothing.
            await self._settle("settle", settlement(self._token, self._totals, self._also_totals))
        error = self.settle_error
        if error and error.code in ("invalid-request", "unknown-unit"):
            # The totals are the caller's mistake, which must be seen, and must not keep the slot.
            if must_settle:
                await self._settle("settle", {"lease": self._token})
            if not failed:
                raise error

    def _corrected(self) -> bool:
        estimates = [self._request.consume, *(exact(each.get("consume")) for each in self._request.also)]
        totals = [self._totals, *self._also_totals]
        return any(estimate | told != estimate for estimate, told in zip(estimates, totals, strict=True))

    async def _settle(self, route: str, body: dict[str, object]) -> None:
        """The work is done by now, so a failure here must not take its result or its own exception away."""
        try:
            await self._transport.call("POST", route, body, repeatable=True)
        except WeirError as error:
            self.settle_error = error
            log.warning("Could not settle a lease, so its estimate stands: %s", error)
