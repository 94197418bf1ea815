"""What Weir answers. The fields are those of the HTTP API."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, TypedDict, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Limit:
    """How one limit of one bucket stands."""

    entity: str
    resource: str
    name: str
    unit: str
    source: str
    capacity: Decimal
    requested: Decimal
    remaining: Decimal
    exceeded: bool
    retry_after_ms: int
    credits: Decimal | None = None
    resets_at: datetime | None = None
    locked_until: datetime | None = None
    shadow: bool = False
    soft: bool = False
    bypassed: bool = False


@dataclass(frozen=True, kw_only=True)
class Decision:
    """An admission, or the answer to a check. A `degraded` one was held to no limit, and has no lease."""

    allowed: bool
    limits: tuple[Limit, ...] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    """The rate limit headers, to pass on to your own caller."""
    retry_after_ms: int = 0
    degraded: bool = False
    replayed: bool = False
    checked_at: datetime | None = None
    policy_revision: int | None = None
    lease: str | None = field(default=None, repr=False)
    lease_expires_at: datetime | None = None
    holds_end_at: datetime | None = None

    @property
    def retry_after(self) -> float:
        """Seconds until a check that was not allowed would be."""
        return self.retry_after_ms / 1000


@dataclass(frozen=True, kw_only=True)
class Renewal:
    lease: str = field(repr=False)
    lease_expires_at: datetime
    holds_end_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Balances:
    checked_at: datetime
    limits: tuple[Limit, ...]
    truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class TopUp:
    replayed: bool
    added: Decimal | None = None
    remaining: Decimal | None = None


@dataclass(frozen=True, kw_only=True)
class Block:
    """With no `entity` or no `resource`, it covers them all."""

    entity: str | None = None
    resource: str | None = None
    until: datetime | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Usage:
    """`consumed` includes what came through a child or `counts_toward`, and `direct` does not."""

    entity: str
    resource: str
    start: datetime
    end: datetime
    consumed: Mapping[str, Decimal]
    direct: Mapping[str, Decimal]


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: str
    at: datetime
    entity: str
    resource: str
    limit: str
    unit: str
    threshold: str | Decimal
    remaining: Decimal
    capacity: Decimal
    resets_at: datetime | None = None


class Entity(TypedDict, total=False):
    """An entity's record: the keys of one entry under a policy's `entities`."""

    name: str
    plan: str
    parent: str
    mode: str
    cascade: bool
    metered: bool
    prefetch: bool
    shards: int
    counts_toward: list[str]
    billing: dict[str, Any]
    limits: dict[str, Any]
    prices: dict[str, Any]
    resources: dict[str, Any]
    metadata: dict[str, Any]


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))  # Python 3.10 does not read a Z.


_READERS: dict[object, Callable[[Any], object]] = {
    Decimal: Decimal,
    Decimal | None: Decimal,
    datetime: _time,
    datetime | None: _time,
    str | Decimal: lambda value: value if isinstance(value, str) else Decimal(value),
    Mapping[str, Decimal]: lambda totals: {unit: Decimal(total) for unit, total in totals.items()},
    tuple[Limit, ...]: lambda limits: tuple(read(Limit, limit) for limit in limits),
}


def read(model: type[T], reply: Mapping[str, Any]) -> T:
    """Builds a model from a reply, and ignores the fields that a later Weir may add."""
    fields = {}
    for name, kind in model.__annotations__.items():
        if (value := reply.get(name)) is not None:
            fields[name] = _READERS[kind](value) if kind in _READERS else value
    return model(**fields)
