"""The calls that the `decide` grant allows."""

from collections.abc import Sequence

from ._admission import admit, decision_of
from ._call import call, committed_call
from ._lease import Lease, OnError
from ._models import Decision, Renewal, read
from ._request import Also, Amount, Amounts, Request, exact, key_for, settlement
from ._transport import Transport


class Deciding:
    _transport: Transport

    def lease(
        self,
        entity: str,
        resource: str = "default",
        /,
        *,
        max_wait: float = 0,
        on_error: OnError = "charge",
        idempotency_key: str | bool | None = None,
        also: Sequence[Also] | None = None,
        lease_ttl_s: int | None = None,
        amounts: Amounts | None = None,
        **units: Amount,
    ) -> Lease:
        """Charges an estimate for a `with` or `async with` block, or raises `Refused` as the block starts.

        Each further keyword is a unit. One whose name is an option's, or no identifier, goes in `amounts`.
        `max_wait` is how many seconds of refusals to wait out. If the block raises or is cancelled, `on_error`
        keeps the charge as last told ("charge") or gives it all back ("refund"). An `idempotency_key`, or True
        for a fresh one, lets the acquire be retried after it was sent, but makes it a transaction.
        """
        request = Request(entity, resource, exact(amounts, units), also or (), lease_ttl_s)
        return Lease(self._transport, request, max_wait, on_error, idempotency_key)

    @call
    async def acquire(
        self,
        entity: str,
        resource: str = "default",
        /,
        *,
        max_wait: float = 0,
        idempotency_key: str | bool | None = None,
        also: Sequence[Also] | None = None,
        lease_ttl_s: int | None = None,
        amounts: Amounts | None = None,
        **units: Amount,
    ) -> Decision:
        """Charges a request, or raises `Refused`. Unlike `lease`, it neither renews nor settles."""
        request = Request(entity, resource, exact(amounts, units), also or (), lease_ttl_s)
        return await admit(self._transport, request, key_for(idempotency_key), max_wait)

    @call
    async def check(
        self,
        entity: str,
        resource: str = "default",
        /,
        *,
        also: Sequence[Also] | None = None,
        amounts: Amounts | None = None,
        **units: Amount,
    ) -> Decision:
        """Says whether a request would be `allowed`, and charges nothing. A 402 or 403 raises `Refused`."""
        request = Request(entity, resource, exact(amounts, units), also or ())
        return decision_of(await self._transport.call("POST", "check", request.body(), repeatable=True))

    @committed_call
    async def record(
        self,
        entity: str,
        resource: str = "default",
        /,
        *,
        idempotency_key: str | bool | None = None,
        also: Sequence[Also] | None = None,
        amounts: Amounts | None = None,
        **units: Amount,
    ) -> None:
        """Charges for work already done, whatever the balance. It is retried as an acquire is."""
        request = Request(entity, resource, exact(amounts, units), also or ())
        await self._transport.call("POST", "record", request.body(), key=key_for(idempotency_key))

    @committed_call
    async def settle(
        self, lease: str | None, /, *, also: Sequence[Amounts] = (), amounts: Amounts | None = None, **units: Amount
    ) -> None:
        """Corrects a decision's `lease` to the true totals. A degraded one has None, and nothing to settle."""
        if lease is not None:
            body = settlement(lease, exact(amounts, units), [exact(each) for each in also])
            await self._transport.call("POST", "settle", body, repeatable=True)

    @committed_call
    async def release(self, lease: str | None, /) -> None:
        """Gives the whole charge of a decision's `lease` back."""
        if lease is not None:
            await self._transport.call("POST", "release", {"lease": lease}, repeatable=True)

    @call
    async def renew(self, lease: str, /) -> Renewal:
        """Starts the holds and the time of a decision's `lease` afresh."""
        reply = await self._transport.call("POST", "renew", {"lease": lease}, repeatable=True)
        return read(Renewal, reply.body)
