"""JSON in which no number passes through a float. The standard encoder cannot write a Decimal."""

import json
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any


def loads(text: bytes) -> Any:
    return json.loads(text, parse_float=Decimal)


def dumps(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(str(key))}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    if isinstance(value, Decimal | float):
        return _number(Decimal(str(value)))
    if isinstance(value, datetime):
        return json.dumps(timestamp(value))
    return json.dumps(value)


def _number(value: Decimal) -> str:
    if not value.is_finite():
        raise ValueError(f"{value} is not a number that JSON can hold")
    if not value:
        return "0"
    if abs(value.adjusted()) > 40:
        return str(value)
    # A whole unit takes digits only, so neither 5.0 nor 5E+2. `normalize` would round to the context's precision.
    digits = format(value, "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def timestamp(time: datetime) -> str:
    if time.utcoffset() is None:
        raise ValueError(f"{time} has no time zone: give it a tzinfo")
    return time.isoformat()


def present(fields: Mapping[str, object]) -> dict[str, object]:
    """Leaves out what is None, since Weir refuses a null."""
    return {name: value for name, value in fields.items() if value is not None}
