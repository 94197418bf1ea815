"""The stack follows its parameters."""

from ..report import expect
from ..stack import Stack
from .calls import expect_status


def notifies_a_topic(stack: Stack) -> None:
    """The alarms tell a topic only once the stack is given one"""

    def actions() -> set[tuple[str, ...]]:
        alarms = stack.aws.client("cloudwatch").describe_alarms()["MetricAlarms"]
        return {tuple(alarm.get("AlarmActions", [])) for alarm in alarms}

    expect("by default", actions(), {()})
    topic = stack.aws.client("sns").create_topic(Name="pager")["TopicArn"]
    stack.deploy(f"AlarmTopicArn={topic}")
    expect("with AlarmTopicArn", actions(), {(topic,)})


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
