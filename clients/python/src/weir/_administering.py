"""The calls that need the `read` or `admin` grant."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal, TypeVar, cast

from ._call import call
from ._errors import WeirError
from ._json import present, timestamp
from ._listing import Listing, Page
from ._models import Alert, Balances, Block, Entity, TopUp, Usage, read
from ._request import Amount, key_for
from ._transport import Transport

T = TypeVar("T")

# Weir itself allows the slowest of these routes 10 s.
LEAST_TIMEOUT = 12.0


class Administering:
    _transport: Transport

    async def _send(
        self,
        method: str,
        route: str,
        body: Mapping[str, object] | None = None,
        *,
        query: Mapping[str, object] | None = None,
        key: str | None = None,
        repeatable: bool = True,
    ) -> dict[str, Any]:
        reply = await self._transport.call(
            method, route, body, query=query, key=key, repeatable=repeatable, least_timeout=LEAST_TIMEOUT
        )
        return reply.body

    def _list(self, route: str, row: Callable[[dict[str, Any]], T], query: dict[str, object]) -> Listing[T]:
        async def fetch(cursor: str | None) -> Page[T]:
            page = await self._send("GET", route, query=query | {"cursor": cursor})
            return Page([row(item) for item in page["items"]], page["next"], page.get("complete", True))

        return Listing(fetch)

    @call
    async def get_entity(self, entity: str) -> Entity | None:
        """Gives the entity's record, or None if it has none."""
        try:
            return cast(Entity, await self._send("GET", "entity", query={"id": entity}))
        except WeirError as error:
            if error.code == "not-found":
                return None
            raise

    @call
    async def put_entity(
        self,
        entity: str,
        record: Entity | None = None,
        *,
        plan: str | None = None,
        parent: str | None = None,
        name: str | None = None,
    ) -> None:
        """Creates the entity's record, or replaces all of it."""
        body = {**(record or {}), **present({"plan": plan, "parent": parent, "name": name})}
        await self._send("PUT", "entity", body, query={"id": entity})

    @call
    async def patch_entity(self, entity: str, patch: Mapping[str, object]) -> None:
        """Merges keys into the record, which it creates if need be. None removes a key."""
        await self._send("PATCH", "entity", patch, query={"id": entity})

    @call
    async def set_plan(self, entity: str, plan: str | None) -> None:
        """Moves the entity to a plan, or off its own, and keeps the rest of its record."""
        await self._send("PATCH", "entity", {"plan": plan}, query={"id": entity})

    @call
    async def delete_entity(self, entity: str) -> None:
        await self._send("DELETE", "entity", query={"id": entity}, repeatable=False)

    def entities(
        self,
        *,
        parent: str | None = None,
        prefix: str | None = None,
        usage_days: int | None = None,
        page_size: int | None = None,
    ) -> Listing[tuple[str, Entity]]:
        """Lists ids with their records: all of them, one entity's children, or those that start with `prefix`.

        `usage_days` adds the entities without a record that have usage in so many UTC days, each with an empty one.
        """
        query: dict[str, object] = {"parent": parent, "prefix": prefix, "usage_days": usage_days, "limit": page_size}
        return self._list("entities", _id_and_record, query)

    @call
    async def top_up(
        self,
        entity: str,
        resource: str = "default",
        *,
        limit: str,
        amount: Amount,
        expires: Literal["reset", "never"] | datetime = "reset",
        idempotency_key: str | None = None,
    ) -> TopUp:
        """Adds to a limit, once however often it is retried. Pass an order's id as the key to cover your own repeats."""
        body = {"entity": entity, "resource": resource, "limit": limit, "amount": amount, "expires": expires}
        key = key_for(True if idempotency_key is None else idempotency_key)
        return read(TopUp, await self._send("POST", "top-up", body, key=key))

    @call
    async def reset(self, entity: str, resource: str = "default", *, limits: Sequence[str] | None = None) -> None:
        """Fills the named limits of a bucket, or all of them."""
        body = {"entity": entity, "resource": resource, **present({"limits": limits})}
        await self._send("POST", "reset", body, repeatable=False)

    @call
    async def block(
        self, entity: str, resource: str | None = None, *, until: datetime | None = None, reason: str | None = None
    ) -> None:
        """Refuses the entity's requests, on one resource or all. The entity `Weir.EVERYONE` stands for all."""
        await self._send("POST", "block", _scope(entity, resource) | present({"until": until, "reason": reason}))

    @call
    async def unblock(self, entity: str, resource: str | None = None) -> bool:
        """Lifts the block on exactly this entity and resource, and says whether there was one."""
        reply = await self._send("POST", "unblock", _scope(entity, resource), repeatable=False)
        return bool(reply["removed"])

    def blocks(self, *, page_size: int | None = None) -> Listing[Block]:
        return self._list("blocks", partial(read, Block), {"limit": page_size})

    @call
    async def balances(self, entity: str) -> Balances:
        """Gives what the entity has left, on all its resources."""
        return read(Balances, await self._send("GET", "balances", query={"entity": entity}))

    def usage(
        self,
        entity: str | None = None,
        resource: str | None = None,
        *,
        window: Literal["hour", "day", "month", "billing", "total"] = "hour",
        start: datetime | None = None,
        end: datetime | None = None,
        tz: str | None = None,
        page_size: int | None = None,
    ) -> Listing[Usage]:
        """Lists what was charged, oldest first. By default it covers the last 31 days."""
        query: dict[str, object] = {"entity": entity, "resource": resource, "window": window, "tz": tz}
        query |= {"from": start and timestamp(start), "to": end and timestamp(end), "limit": page_size}
        return self._list("usage", partial(read, Usage), query)

    def alerts(self, entity: str | None = None, *, page_size: int | None = None) -> Listing[Alert]:
        """Lists the thresholds that were crossed, newest first."""
        return self._list("alerts", partial(read, Alert), {"entity": entity, "limit": page_size})

    # Not None, or a missing id would block everyone. No real id has a control character.
    EVERYONE = "\0everyone"


def _id_and_record(row: dict[str, Any]) -> tuple[str, Entity]:
    row.pop("no_record", None)
    return row.pop("id"), cast(Entity, row)


def _scope(entity: str, resource: str | None) -> dict[str, object]:
    scope = present({"resource": resource})
    return scope if entity == Administering.EVERYONE else scope | {"entity": entity}
