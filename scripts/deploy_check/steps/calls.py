"""The policy and the calls that several steps use."""

import json
from collections import Counter
from typing import Any

from botocore.credentials import Credentials

from ..emulator import OWNER
from ..report import expect
from ..stack import Reply, Stack

# Too slow to refill while the check runs.
POLICY = """
limits:
  daily: { rate: 3/day }
  budget: { unit: tokens, rate: 1000/day }
resources:
  chat: {}
"""


def acquire(
    stack: Stack, entity: str, namespace: str = "shop", signer: Credentials = OWNER
) -> Reply:
    body = {"entity": entity, "resource": "chat", "consume": {"tokens": 100}}
    return stack.call("POST", f"/v1/{namespace}/acquire", json.dumps(body), signer)


def post(stack: Stack, route: str, body: Any, signer: Credentials) -> Reply:
    return stack.call("POST", f"/v1/ops/{route}", json.dumps(body), signer)


def usage(stack: Stack, entity: str, window: str = "hour") -> dict[str, int]:
    reply = stack.call("GET", f"/v1/shop/usage?entity={entity}&window={window}")
    if reply.status != 200:
        expect_status("usage", reply, 200)
    total: Counter[str] = Counter()
    for item in reply.json()["items"]:  # several, if the check ran across the hour
        total.update(item["consumed"])
    return dict(total)


def expect_status(what: str, reply: Reply, status: int) -> None:
    expect(what, reply.status, status, reply.text)
