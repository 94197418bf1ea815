"""The checks, in the order they run. To add one, write a function under @step.

Its docstring is its heading in the report. Later steps build on the policy that an earlier one
applies, and each uses an entity of its own.
"""

import json
from collections import Counter
from collections.abc import Callable
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

from botocore.credentials import Credentials

from . import packages
from .emulator import OWNER
from .report import eventually, expect
from .stack import NAME, Reply, Stack, variables_of
from .visitor import Visitor

Step = Callable[[Stack], None]
STEPS: list[Step] = []

# Too slow to refill while the check runs.
POLICY = """
limits:
  daily: { rate: 3/day }
  budget: { unit: tokens, rate: 1000/day }
resources:
  chat: {}
"""


def step(function: Step) -> Step:
    STEPS.append(function)
    return function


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


@step
def default_limit(stack: Stack) -> None:
    """A new stack limits with no further set-up"""
    holders = ("Decide", "Read", "Admin", "Library", "Serve", "Maintain")
    grants = {f"{name}PolicyArn" for name in holders}
    outputs = {"ApiUrl", "DashboardName", "TableName"} | grants
    expect("outputs", sorted(stack.outputs), sorted(outputs))
    expect_status("GET /healthz", stack.call("GET", "/healthz"), 200)
    reply = stack.call("POST", "/v1/default/acquire", '{"entity": "first"}')
    expect_status("acquire in the default namespace", reply, 201)
    expect("X-RateLimit-Remaining", reply.headers["X-RateLimit-Remaining"], "9")


@step
def admits_then_refuses(stack: Stack) -> None:
    """A policy of 3 a day admits three requests and refuses the fourth"""
    expect_status("PUT /policy", stack.call("PUT", "/v1/shop/policy", POLICY), 200)
    expect_status("GET /policy", stack.call("GET", "/v1/shop/policy"), 200)
    for count in (1, 2, 3):
        expect_status(f"acquire {count}", acquire(stack, "alice"), 201)
    refusal = acquire(stack, "alice")
    expect_status("acquire 4", refusal, 429)
    expect("violated", refusal.json()["violated-policies"], ["daily"])
    wait_s = ceil(refusal.json()["retry_after_ms"] / 1000)
    expect("Retry-After", refusal.headers["Retry-After"], str(wait_s))
    expect("which is just under 8 hours", 0 <= 8 * 3600 - wait_s < 300, True)
    check = stack.call("POST", "/v1/shop/check", '{"entity":"alice","resource":"chat"}')
    expect("check says allowed", check.json().get("allowed"), False, check.text)


@step
def counts_usage(stack: Stack) -> None:
    """The stream's function counts what was admitted"""
    admitted = {"requests": 3, "tokens": 300}
    eventually("usage by hour", lambda: usage(stack, "alice"), admitted)
    for window in ("day", "month"):
        expect(f"usage by {window}", usage(stack, "alice", window), admitted)


@step
def counts_refusals(stack: Stack) -> None:
    """The refusal is counted, once its instance has had another call"""

    def refused() -> list[int]:
        stack.call("POST", "/v1/shop/check", '{"entity":"alice","resource":"chat"}')
        rows = stack.call("GET", "/v1/shop/refusals?entity=alice").json()["items"]
        return [row["refused"] for row in rows]

    eventually("refused", refused, [1])


@step
def sends_an_alert(stack: Stack) -> None:
    """A crossed threshold is listed, and reaches a queue through an EventBridge rule"""
    sqs = stack.aws.client("sqs")
    queue = sqs.create_queue(QueueName="alerts")["QueueUrl"]
    described = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])
    arn = described["Attributes"]["QueueArn"]
    grant = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": arn,
    }
    access = json.dumps({"Version": "2012-10-17", "Statement": [grant]})
    sqs.set_queue_attributes(QueueUrl=queue, Attributes={"Policy": access})
    events = stack.aws.client("events")
    pattern = {"source": ["weir"], "detail-type": ["Limit Threshold Crossed"]}
    events.put_rule(Name="alerts", EventPattern=json.dumps(pattern))
    events.put_targets(Rule="alerts", Targets=[{"Id": "queue", "Arn": arn}])

    policy = "limits: { trial: { capacity: 2, reset: never, alert_at: [50%] } }"
    expect_status("policy", stack.call("PUT", "/v1/trials/policy", policy), 200)
    body = json.dumps({"entity": "grace"})
    expect_status("acquire", stack.call("POST", "/v1/trials/acquire", body), 201)
    details: dict[str, Any] = {}

    def received() -> list[str]:
        for message in sqs.receive_message(QueueUrl=queue).get("Messages", []):
            detail = json.loads(message["Body"])["detail"]
            details[detail["id"]] = detail
        return [detail["threshold"] for detail in details.values()]

    eventually("thresholds in the queue", received, ["50%"])
    listed = stack.call("GET", "/v1/trials/alerts").json()["items"]
    origin = {"stack": NAME, "namespace": "trials"}
    expect("listed", [alert | origin for alert in listed], list(details.values()))


@step
def publishes_charted_metrics(stack: Stack) -> None:
    """The logs carry every metric of Weir's that the dashboard charts"""
    name = stack.outputs["DashboardName"]
    dashboard = stack.aws.client("cloudwatch").get_dashboard(DashboardName=name)
    charted = {
        row[1]
        for widget in json.loads(dashboard["DashboardBody"])["widgets"]
        for row in widget["properties"].get("metrics", [])
        if row[0] == "Weir"
    }

    def published() -> list[str]:
        names = {
            metric["Name"]
            for line in stack.metric_lines()
            for group in line["_aws"]["CloudWatchMetrics"]
            if group["Namespace"] == "Weir" and line["Stack"] == NAME
            if ["Stack"] in group["Dimensions"]
            for metric in group["Metrics"]
        }
        return sorted(names & charted)

    expect("some are charted", bool(charted), True)
    eventually("published", published, sorted(charted))

    def tokens() -> int:
        return sum(
            line["Consumed"]
            for line in stack.metric_lines()
            if (line.get("Resource"), line.get("Unit")) == ("chat", "tokens")
        )

    eventually("Consumed, for chat's tokens", tokens, 300)


@step
def refuses_unsigned_calls(stack: Stack) -> None:
    """The gateway refuses an unsigned call to every route"""
    for route in stack.routes():
        method, path = route.format(namespace="shop").split()
        expect_status(route, stack.call(method, path, signer=None), 403)


@step
def grants_one_namespace(stack: Stack) -> None:
    """A caller granted one namespace's acquire can do nothing else"""
    app = stack.new_user("app", "POST/v1/shop/acquire")
    expect_status("its own namespace", acquire(stack, "bob", signer=app), 201)
    expect_status("another namespace", acquire(stack, "bob", "default", app), 403)
    expect_status("PUT /policy", stack.call("PUT", "/v1/shop/policy", POLICY, app), 403)
    mistyped = Credentials(app.access_key, "not-the-secret")
    expect_status("a wrong secret key", acquire(stack, "bob", signer=mistyped), 403)
    eventually("usage", lambda: usage(stack, "bob"), {"requests": 1, "tokens": 100})


@step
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


@step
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


@step
def reads_only(stack: Stack) -> None:
    """A reader with the read grant looks, and changes nothing"""
    reader = stack.granted_user("reader", "Read")
    frank = {"entity": "frank", "resource": "chat"}
    expect_status("usage", stack.call("GET", "/v1/ops/usage", "", reader), 200)
    expect_status("check", post(stack, "check", frank, reader), 200)
    for route in ("acquire", "reset"):
        expect_status(route, post(stack, route, frank, reader), 403)


@step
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


def tokens_left(stack: Stack, entity: str) -> int:
    body = json.dumps({"entity": entity, "resource": "chat"})
    limits = stack.call("POST", "/v1/clients/check", body).json()["limits"]
    return int(limits[1]["remaining"])


@step
def serves_the_packages(stack: Stack) -> None:
    """The Python and TypeScript packages sign, are refused, wait and settle"""
    policy = "limits: { r: { rate: 1/5s }, t: { unit: tokens, rate: 1/day, capacity: 1000 } }"
    expect_status("PUT /policy", stack.call("PUT", "/v1/clients/policy", policy), 200)
    keys = variables_of(stack.granted_user("application", "Admin"))
    for name, install in [("python", packages.python), ("node", packages.node)]:
        with TemporaryDirectory() as folder:
            printed = stack.aws.run(
                *install(stack.aws, Path(folder)),
                WEIR_URL=stack.url(),
                WEIR_NAMESPACE="clients",
                **keys,
            )
        expect(name, printed.split(), ["429", "Signed"])
        expect("tokens left", tokens_left(stack, name), 270)


@step
def serves_curl(stack: Stack) -> None:
    """The curl example signs, waits out a Retry-After and settles"""
    keys = variables_of(stack.granted_user("script", "Decide"))
    # curl signs the `$` of the emulator's path wrongly. It takes any .localhost name for loopback.
    url = f"http://{stack.ids['Api']}.execute-api.localhost:{stack.aws.port}/v1/clients"
    stack.call("POST", "/v1/clients/acquire", '{"entity": "curl", "resource": "chat"}')
    printed = stack.aws.run("examples/curl/client.sh", url, "curl", **keys)
    first_words = [line.split()[0] for line in printed.splitlines()]
    expect("printed", first_words, ["waiting", "settled"])
    expect("tokens left", tokens_left(stack, "curl"), 270)


@step
def serves_from_a_process(stack: Stack) -> None:
    """weir serve, with its managed policy, shares the stack's limits and usage"""
    body = {"entity": "heidi", "resource": "chat", "consume": {"tokens": 100}}
    role = stack.granted_user("sidecar", "Serve")
    with stack.serving(role, "serve", "--stack", NAME) as url:
        for _ in range(2):
            with urlopen(f"{url}/v1/shop/acquire", json.dumps(body).encode()) as reply:
                expect("acquire from the process", reply.status, 201)
    statuses = [acquire(stack, "heidi").status for _ in range(2)]
    expect("then through the gateway", statuses, [201, 429])
    eventually("usage", lambda: usage(stack, "heidi"), {"requests": 3, "tokens": 300})


@step
def moves_and_erases(stack: Stack) -> None:
    """With the maintain grant, a namespace is copied, a customer erased and the copy deleted"""
    keeper = stack.granted_user("keeper", "Maintain", "Read")

    def used(namespace: str) -> list[dict[str, int]]:
        reply = stack.call("GET", f"/v1/{namespace}/usage?entity=alice&window=total")
        return [row["consumed"] for row in reply.json()["items"]]

    def maintain(*arguments: str) -> None:
        weir = str(stack.command)
        stack.aws.run(weir, *arguments, "--stack", NAME, **variables_of(keeper))

    def namespaces() -> list[str]:
        listed = json.loads(stack.weir(keeper, "namespace", "list", "--json"))
        return [item["name"] for item in listed["items"]]

    with TemporaryDirectory() as folder:
        maintain("export", f"{folder}/shop.jsonl", "-n", "shop")
        maintain("import", f"{folder}/shop.jsonl", "-n", "copy", "--yes")
    expect("usage in the copy", used("copy"), [{"requests": 3, "tokens": 300}])
    expect_status("its balance", acquire(stack, "alice", "copy"), 429)
    expect("listed", "copy" in namespaces(), True)
    maintain("entity", "erase", "alice", "-n", "copy", "--yes")
    expect("after the erasure", used("copy"), [])
    expect("in the source", used("shop"), [{"requests": 3, "tokens": 300}])
    maintain("namespace", "delete", "copy", "--yes")
    expect("listed after the deletion", "copy" in namespaces(), False)


@step
def opens_the_console(stack: Stack) -> None:
    """weir console shows the stack's pages, and changes what its user's grant allows"""
    command = ["console", "--stack", NAME, "--url", stack.url(), "-n", "shop"]
    for user, grant, status in [("finance", "Read", 403), ("support", "Admin", 200)]:
        with stack.serving(stack.granted_user(user, grant), *command) as link:
            visitor = Visitor(link)
            expect("before the link", visitor.open("/")[0], 403)
            expect("the link", visitor.open(link)[0], 200)
            for path, text in [
                ("/?ns=shop", "alice"),
                ("/customers?ns=shop", "alice"),
                ("/customer?ns=shop&id=alice", "daily"),
                ("/policy?ns=shop", "daily"),
            ]:
                answer, page = visitor.open(path)
                expect(
                    f"{path} shows {text}", (answer, text in page), (200, True), page
                )
            blocked = visitor.change("/customer/block?ns=shop&id=ivan", {"reason": "x"})
            expect(f"a block with the {grant.lower()} grant", blocked, status)
    entries = stack.call("GET", "/v1/shop/audit?entity=ivan").json()["items"]
    arn = stack.iam.get_user(UserName="support")["User"]["Arn"]
    expect("the audit's principals", [e["principal"] for e in entries], [arn])


@step
def notifies_a_topic(stack: Stack) -> None:
    """The alarms tell a topic only once the stack is given one"""

    def actions() -> set[tuple[str, ...]]:
        alarms = stack.aws.client("cloudwatch").describe_alarms()["MetricAlarms"]
        return {tuple(alarm.get("AlarmActions", [])) for alarm in alarms}

    expect("by default", actions(), {()})
    topic = stack.aws.client("sns").create_topic(Name="pager")["TopicArn"]
    stack.deploy(f"AlarmTopicArn={topic}")
    expect("with AlarmTopicArn", actions(), {(topic,)})


@step
def opens_end_user_route(stack: Stack) -> None:
    """The end-user route exists only once the stack is told to open it"""
    path = "/v1/default/me/acquire"
    expect_status("by default", stack.call("POST", path), 404)
    # Alone, AllowAnonymous changes only a condition, which ministack takes for no change.
    stack.deploy("AllowAnonymous=true", "DefaultRate=1/day", "DefaultCapacity=2")
    statuses = [stack.call("POST", path, signer=None).status for _ in range(3)]
    expect("anonymous, with a default capacity of 2", statuses, [201, 201, 429])
    stack.deploy(
        "AllowAnonymous=false", "JwtIssuer=https://issuer.invalid", "JwtAudience=app"
    )
    expect_status("no token, with JwtIssuer", stack.call("POST", path, "", None), 401)


@step
def keeps_to_key_prefixes(stack: Stack) -> None:
    """Every key used fits its role's LeadingKeys (compared here: ministack ignores them)"""
    for function, wiretap in stack.wiretaps.items():
        policy = stack.table_policy(function)
        seen = wiretap.accesses
        expect(f"{function} was recorded", bool(seen), True)
        strays = {access for access in seen if not access.fits(policy)}
        expect(f"{function}, of {len(seen)} accesses, outside", list(strays), [])
