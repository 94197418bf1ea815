"""Weir's answers, less the ids and figures of other entities, such as a parent."""

import re
from collections.abc import Mapping, Sequence

from weir import Limit, Refused, _json


def own_headers(headers: Mapping[str, str], limits: Sequence[Limit], entity: str) -> dict[str, str]:
    """A header names no entity, so an item stays only if its figures can be nobody else's."""
    given = {name.lower(): value for name, value in headers.items()}
    if all(limit.entity == entity for limit in limits):
        return given
    # Both fields list the same limits, tightest first.
    items = list(
        zip(given.get("ratelimit-policy", "").split(", "), given.get("ratelimit", "").split(", "), strict=False)
    )
    own = [item for item in items if _owners(*item, limits) == {entity}]
    kept = {name: value for name, value in given.items() if name == "retry-after"}
    if own:
        kept["ratelimit-policy"] = ", ".join(policy for policy, _ in own)
        kept["ratelimit"] = ", ".join(state for _, state in own)
    if items[0] in own:
        kept |= {name: value for name, value in given.items() if name.startswith("x-ratelimit-")}
    return kept


def _owners(policy: str, state: str, limits: Sequence[Limit]) -> set[str]:
    found = re.match(r'"(.*?)".*?;q=(\d+).*?;r=(\d+)', policy + state)
    figures = (found[1], int(found[2]), int(found[3])) if found else None
    return {each.entity for each in limits if (each.name, int(each.capacity), max(0, int(each.remaining))) == figures}


def own_body(refused: Refused, entity: str) -> bytes:
    """Of a 429 or a 402. The wait and the names of the limits that refuse are still the whole decision's."""
    others = [limit for limit in refused.limits if limit.entity != entity]
    if not others:
        return refused.body
    body = _json.loads(refused.body)
    body["limits"] = [limit for limit in body["limits"] if limit["entity"] == entity]
    if any(limit.exceeded and not limit.soft and not limit.shadow for limit in others):
        body["detail"] = "a shared limit is used up"
    return _json.dumps(body).encode()
