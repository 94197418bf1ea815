"""A new stack limits, counts, alerts and reports."""

import json
from math import ceil
from typing import Any

from ..reader import blocks
from ..report import eventually, expect
from ..stack import NAME, Stack
from .calls import POLICY, acquire, expect_status, usage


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


def counts_usage(stack: Stack) -> None:
    """The stream's function counts what was admitted"""
    admitted = {"requests": 3, "tokens": 300}
    eventually("usage by hour", lambda: usage(stack, "alice"), admitted)
    for window in ("day", "month"):
        expect(f"usage by {window}", usage(stack, "alice", window), admitted)


def counts_refusals(stack: Stack) -> None:
    """The refusal is counted, once its instance has had another call"""

    def refused() -> list[int]:
        stack.call("POST", "/v1/shop/check", '{"entity":"alice","resource":"chat"}')
        rows = stack.call("GET", "/v1/shop/refusals?entity=alice").json()["items"]
        return [row["refused"] for row in rows]

    eventually("refused", refused, [1])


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
    [(_, template)] = blocks("docs/billing.md")
    pattern = json.loads(template)["Resources"]["Rule"]["Properties"]["EventPattern"]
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
