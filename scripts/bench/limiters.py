"""The two peers, each as a function that makes one instance: something that answers whether a key is admitted."""

import importlib
import time
from collections.abc import Callable
from typing import Any

Instance = Callable[[str], bool]
TABLE = "peer-bench-table"
TOKENS = 100


def limits(empty: bool) -> dict[str, tuple[int, int]]:
    """Each limit's amount and its period in seconds, as in Weir's side of the benchmark."""
    return (
        {"rpm": (1, 3600)}
        if empty
        else {"rpm": (100_000, 60), "tpm": (100_000_000, 60)}
    )


def client(url: str, service: str = "dynamodb") -> Any:
    return (
        importlib.import_module("boto3")
        .session.Session()
        .client(service, endpoint_url=url)
    )


def zae(url: str, empty: bool, create: bool) -> Instance:
    """zae-limiter from PyPI, with its defaults and with limits stored in the table."""
    package = importlib.import_module("zae_limiter")
    repository = package.SyncRepository(
        TABLE, "us-east-1", url, _skip_deprecation_warning=True
    )
    if create:
        repository.create_table()
    limiter = package.SyncRateLimiter(repository=repository)
    if create:
        terms = limits(empty).items()
        limiter.set_system_defaults(
            [package.Limit.custom(name, n, n, seconds) for name, (n, seconds) in terms]
        )
    consume = {name: TOKENS if name == "tpm" else 1 for name in limits(empty)}

    def acquire(key: str) -> bool:
        try:
            with limiter.acquire(key, "chat", consume):
                return True
        except package.RateLimitExceeded:
            return False

    return acquire


def zae_usage(url: str, batch: int) -> None:
    """Runs zae-limiter's own aggregator over its table's stream, for the windows that its stack has by default."""
    process = importlib.import_module(
        "zae_limiter_aggregator.processor"
    ).process_stream_records
    streams = client(url, "dynamodbstreams")
    arn = client(url).describe_table(TableName=TABLE)["Table"]["LatestStreamArn"]
    shard = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"][0][
        "ShardId"
    ]
    place = streams.get_shard_iterator(
        StreamArn=arn, ShardId=shard, ShardIteratorType="TRIM_HORIZON"
    )["ShardIterator"]
    while (page := streams.get_records(ShardIterator=place, Limit=batch))["Records"]:
        if errors := process(page["Records"], TABLE, ["hourly", "daily"]).errors:
            raise RuntimeError(errors[0])
        place = page["NextShardIterator"]


def baseline(url: str, empty: bool, create: bool) -> Instance:
    """The usual design: read the bucket, then write it if its version is unchanged. It refuses after three races."""
    table = client(url)
    if create:
        key, kind = (
            {"AttributeName": "pk", "KeyType": "HASH"},
            {"AttributeName": "pk", "AttributeType": "S"},
        )
        table.create_table(
            TableName=TABLE,
            KeySchema=[key],
            AttributeDefinitions=[kind],
            BillingMode="PAY_PER_REQUEST",
        )

    def attempt(key: str) -> bool:
        old = table.get_item(
            TableName=TABLE, Key={"pk": {"S": key}}, ConsistentRead=True
        ).get("Item", {})
        was, now = (
            {name: float(value["N"]) for name, value in old.items() if name != "pk"},
            time.time(),
        )
        new = {"at": now, "version": was.get("version", 0) + 1}
        for name, (amount, seconds) in limits(empty).items():
            refilled = (
                was.get(name, amount) + (now - was.get("at", now)) * amount / seconds
            )
            new[name] = min(refilled, amount) - (TOKENS if name == "tpm" else 1)
            if new[name] < 0:
                return False
        table.put_item(
            TableName=TABLE,
            Item={"pk": {"S": key}}
            | {name: {"N": repr(value)} for name, value in new.items()},
            ConditionExpression="attribute_not_exists(pk) OR version = :seen",
            ExpressionAttributeValues={":seen": {"N": repr(was.get("version", 0))}},
        )
        return True

    def acquire(key: str) -> bool:
        for _ in range(3):
            try:
                return attempt(key)
            except table.exceptions.ConditionalCheckFailedException:
                continue
        return False

    return acquire
