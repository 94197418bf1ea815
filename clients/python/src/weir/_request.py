"""Turns a caller's arguments into the bodies of the deciding routes."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypedDict

from ._json import present

Amount = int | Decimal | float
"""A float counts as the digits that Python prints for it."""
Amounts = Mapping[str, Amount]


class Also(TypedDict, total=False):
    """A further request, charged with the outer one or not at all. `entity` and `resource` default to the outer's."""

    entity: str
    resource: str
    consume: Amounts


def exact(*groups: Amounts | None) -> dict[str, Decimal]:
    """Merges and checks amounts. Later groups win."""
    amounts = {}
    for group in groups:
        for unit, amount in (group or {}).items():
            if isinstance(amount, bool) or not isinstance(amount, Amount):
                raise TypeError(f"{unit} must be an int, a Decimal or a float, not {amount!r}")
            value = Decimal(str(amount))
            if not value.is_finite() or value < 0:
                raise ValueError(f"{unit} must be 0 or more, and finite, not {amount!r}")
            amounts[unit] = value
    return amounts


@dataclass(frozen=True)
class Request:
    entity: str
    resource: str
    consume: dict[str, Decimal]
    also: Sequence[Also]
    lease_ttl_s: int | None = None

    def body(self) -> dict[str, object]:
        fields = {"entity": self.entity, "resource": self.resource, "consume": self.consume}
        return fields | present({"also": list(self.also) or None, "lease_ttl_s": self.lease_ttl_s})


def settlement(lease: str, consumed: Amounts, also: Sequence[Amounts]) -> dict[str, object]:
    return present({"lease": lease, "consumed": consumed, "also": [{"consumed": each} for each in also] or None})


def key_for(idempotency_key: str | bool | None) -> str | None:
    """True asks for a fresh key."""
    if idempotency_key is None or isinstance(idempotency_key, bool):
        return str(uuid.uuid4()) if idempotency_key else None
    if not isinstance(idempotency_key, str):
        raise TypeError(f"idempotency_key must be a string or True, not {idempotency_key!r}")
    if not idempotency_key or not idempotency_key.isprintable() or idempotency_key != idempotency_key.strip():
        raise ValueError(f"idempotency_key must be printable, with no space at either end, not {idempotency_key!r}")
    return idempotency_key
