"""Each caller and function may do what its grant says, and no more."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from botocore.credentials import Credentials

from ..report import eventually, expect
from ..stack import Stack
from .calls import POLICY, acquire, expect_status, post, usage


def refuses_unsigned_calls(stack: Stack) -> None:
    """The gateway refuses an unsigned call to every route"""
    for route in stack.routes():
        method, path = route.format(namespace="shop").split()
        expect_status(route, stack.call(method, path, signer=None), 403)


def grants_one_namespace(stack: Stack) -> None:
    """A caller granted one namespace's acquire can do nothing else"""
    app = stack.new_user("app", "POST/v1/shop/acquire")
    expect_status("its own namespace", acquire(stack, "bob", signer=app), 201)
    expect_status("another namespace", acquire(stack, "bob", "default", app), 403)
    expect_status("PUT /policy", stack.call("PUT", "/v1/shop/policy", POLICY, app), 403)
    mistyped = Credentials(app.access_key, "not-the-secret")
    expect_status("a wrong secret key", acquire(stack, "bob", signer=mistyped), 403)
    eventually("usage", lambda: usage(stack, "bob"), {"requests": 1, "tokens": 100})


def operates_with_the_command(stack: Stack) -> None:
    """An operator with the admin grant applies a policy, resets, blocks and reads usage"""
    operator = stack.granted_user("operator", "Admin")

    def weir(*arguments: str) -> str:
        return stack.weir(operator, *arguments, "--namespace", "ops")

    with TemporaryDirectory() as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(POLICY)
        weir("policy", "apply", str(policy))
    statuses = [acquire(stack, "erin", "ops").status for _ in range(4)]
    expect("after weir policy apply", statuses, [201, 201, 201, 429])

    weir("reset", "erin", "chat")
    eventually("after weir reset", lambda: acquire(stack, "erin", "ops").status, 201)

    def requests() -> int:
        rows = json.loads(weir("usage", "erin", "--json"))["items"]
        return sum(row["consumed"]["requests"] for row in rows)

    eventually("requests in weir usage", requests, 4)

    weir("block", "erin", "--for", "1h")
    erin = {"entity": "erin", "resource": "chat"}
    eventually(
        "after weir block",
        lambda: post(stack, "check", erin, operator).json().get("code"),
        "disabled",
    )

    entries = stack.call("GET", "/v1/ops/audit").json()["items"]
    arn = stack.iam.get_user(UserName="operator")["User"]["Arn"]
    expect("the audit's principals", [e["principal"] for e in entries], [arn] * 3)


def settles_a_lease(stack: Stack) -> None:
    """A service with the decide grant renews and settles, and administers nothing"""
    service = stack.granted_user("service", "Decide")
    admitted = acquire(stack, "frank", "ops", service)
    expect_status("acquire", admitted, 201)
    renewed = post(stack, "renew", {"lease": admitted.json()["lease"]}, service)
    expect_status("renew", renewed, 200)
    settlement = {"lease": renewed.json()["lease"], "consumed": {"tokens": 730}}
    for replayed in (False, True):
        reply = post(stack, "settle", settlement, service)
        expect("settle", reply.json(), {"replayed": replayed})

    def tokens() -> int:
        rows = stack.call("GET", "/v1/ops/usage?entity=frank").json()["items"]
        return sum(row["consumed"]["tokens"] for row in rows)

    eventually("tokens used", tokens, 730)
    expect_status("block", post(stack, "block", {"entity": "x"}, service), 403)
    expect_status("usage", stack.call("GET", "/v1/ops/usage", "", service), 403)


def reads_only(stack: Stack) -> None:
    """A reader with the read grant looks, and changes nothing"""
    reader = stack.granted_user("reader", "Read")
    frank = {"entity": "frank", "resource": "chat"}
    expect_status("usage", stack.call("GET", "/v1/ops/usage", "", reader), 200)
    expect_status("check", post(stack, "check", frank, reader), 200)
    for route in ("acquire", "reset"):
        expect_status(route, post(stack, route, frank, reader), 403)


def enforces_roles(stack: Stack) -> None:
    """Each function works only while its role lets it use the table"""
    denials = {function: tap.denials for function, tap in stack.wiretaps.items()}
    expect("calls denied so far", sum(denials.values()), 0, denials)
    with stack.without_table_access("Acquire"):
        expect_status("acquire, denied", acquire(stack, "carol"), 500)
    with stack.without_table_access("Admin"):
        expect_status("admin, denied", stack.call("GET", "/v1/shop/usage"), 500)
    with stack.without_table_access("Aggregator"):
        expect_status("acquire, restored", acquire(stack, "carol"), 201)
        aggregator = stack.wiretaps["Aggregator"]
        eventually("aggregator, denied", lambda: aggregator.denials > 0, True)
        expect("usage meanwhile", usage(stack, "carol"), {})
    # On AWS the denied record would now come again. ministack drops it: it ignores
    # batchItemFailures from a DynamoDB stream. So a new request stands in for it.
    expect_status("acquire again", acquire(stack, "dave"), 201)
    admitted = {"requests": 1, "tokens": 100}
    eventually("aggregator, restored", lambda: usage(stack, "dave"), admitted)


def keeps_to_key_prefixes(stack: Stack) -> None:
    """Every key used fits its role's LeadingKeys (compared here: ministack ignores them)"""
    for function, wiretap in stack.wiretaps.items():
        policy = stack.table_policy(function)
        seen = wiretap.accesses
        expect(f"{function} was recorded", bool(seen), True)
        strays = {access for access in seen if not access.fits(policy)}
        expect(f"{function}, of {len(seen)} accesses, outside", list(strays), [])
