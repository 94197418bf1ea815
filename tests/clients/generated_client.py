"""Uses the client that openapi-python-client generates. scripts/client-check runs it."""

import sys

from weir_client import Client
from weir_client.api.default import (
    acquire,
    bucket,
    entities,
    get_policy,
    put_policy,
    renew,
    settle,
    top_up,
)
from weir_client.models import (
    Amounts,
    Bucket,
    Decision,
    EntityRowPage,
    Limit,
    Policy,
    Problem,
    PutPolicyReply,
    Refusal,
    RenewBody,
    RenewReply,
    Request,
    SettleBody,
    SettleReply,
    TopUpBody,
    TopUpReply,
)

NAMESPACE = "python"
POLICY = {
    "decimals": {"usd": 6},
    "limits": {
        "daily": {"unit": "tokens", "capacity": 1000, "reset_after": "1day"},
        "wallet": {"unit": "usd", "capacity": 0, "reset": "never"},
    },
    "plans": {"team": {"limits": {"daily": None}}},
    "entities": {"acme": {"plan": "team", "billing": {"day": 3}}},
}

client = Client(base_url=sys.argv[1], raise_on_unexpected_status=True)


def spend(amount: float, unit: str = "tokens") -> Decision | Problem | Refusal | None:
    body = Request(entity="ada", consume=Amounts.from_dict({unit: amount}))
    return acquire.sync(NAMESPACE, client=client, body=body)


applied = put_policy.sync(NAMESPACE, client=client, body=Policy.from_dict(POLICY))
assert isinstance(applied, PutPolicyReply) and applied.revision == 1, applied

policy = get_policy.sync(NAMESPACE, client=client)
assert isinstance(policy, Policy) and policy.to_dict() == POLICY, policy
assert policy.limits
daily = policy.limits["daily"]
assert isinstance(daily, Limit) and daily.capacity == 1000, daily

decision = spend(500)
assert isinstance(decision, Decision) and isinstance(decision.lease, str), decision
assert decision.limits[0].remaining == 500, decision

renewed = renew.sync(NAMESPACE, client=client, body=RenewBody(lease=decision.lease))
assert isinstance(renewed, RenewReply), renewed

totals = SettleBody(lease=renewed.lease, consumed=Amounts.from_dict({"tokens": 730}))
settled = settle.sync(NAMESPACE, client=client, body=totals)
assert isinstance(settled, SettleReply) and not settled.replayed, settled

refusal = spend(500)
assert isinstance(refusal, Refusal) and refusal.violated_policies == ["daily"], refusal

used_up = spend(0.00001, "usd")
assert isinstance(used_up, Refusal) and used_up.code == "used-up", used_up

credit = {"entity": "ada", "limit": "wallet", "amount": 0.00001, "expires": "never"}
added = top_up.sync(NAMESPACE, client=client, body=TopUpBody.from_dict(credit))
assert isinstance(added, TopUpReply) and added.remaining == 0.00001, added

problem = spend(1, "tokns")
assert isinstance(problem, Problem) and problem.code == "unknown-unit", problem

stored = bucket.sync(NAMESPACE, client=client, entity="ada")
assert isinstance(stored, Bucket) and stored.limits[0].remaining == 270, stored

records = entities.sync(NAMESPACE, client=client)
assert isinstance(records, EntityRowPage) and records.items[0].plan == "team", records

print("The generated Python client works.")
