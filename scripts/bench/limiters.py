"""The two peers, each as a function that makes one instance: something that answers whether a key is admitted."""

import importlib
import os
import time
from collections.abc import Iterator
from typing import Any

from .callers import Caller

TABLE = "peer-bench-table"
TOKENS = 100
BATCH = 100

# Each limit's amount and its period in seconds, as in Weir's side of the benchmark.
Terms = dict[str, tuple[int, int]]
WITHIN = {"rpm": (100_000, 60), "tpm": (100_000_000, 60)}
EMPTY = {"rpm": (1, 3600)}


def client(url: str, service: str = "dynamodb") -> Any:
    return (
        importlib.import_module("boto3")
        .session.Session()
        .client(service, endpoint_url=url)
    )


def zae_limiter(url: str, create: bool) -> Any:
    package = importlib.import_module("zae_limiter")
    repository = package.SyncRepository(
        TABLE, "us-east-1", url, _skip_deprecation_warning=True
    )
    if create:
        repository.create_table()
    return package.SyncRateLimiter(repository=repository)


def zae(url: str, terms: Terms, create: bool) -> Caller:
    """zae-limiter from PyPI, with its defaults and with limits stored in the table."""
    package, limiter = importlib.import_module("zae_limiter"), zae_limiter(url, create)
    if create:
        limiter.set_system_defaults(
            [
                package.Limit.custom(name, n, n, seconds)
                for name, (n, seconds) in terms.items()
            ]
        )
    consume = {name: TOKENS if name == "tpm" else 1 for name in terms}

    def acquire(key: str) -> bool:
        try:
            with limiter.acquire(key, "chat", consume):
                return True
        except package.RateLimitExceeded:
            return False

    return acquire


class ZaeUsage:
    """zae-limiter's own aggregator on its table's stream, for the windows that its stack has by default."""

    def __init__(self, url: str) -> None:
        # The aggregator makes its own client.
        os.environ["AWS_ENDPOINT_URL"] = f"{url}/usage"
        self.processor = importlib.import_module("zae_limiter_aggregator.processor")
        self.streams = client(url, "dynamodbstreams")
        arn = client(url).describe_table(TableName=TABLE)["Table"]["LatestStreamArn"]
        stream = self.streams.describe_stream(StreamArn=arn)["StreamDescription"]
        self.place = self.streams.get_shard_iterator(
            StreamArn=arn,
            ShardId=stream["Shards"][0]["ShardId"],
            ShardIteratorType="TRIM_HORIZON",
        )["ShardIterator"]

    def catch_up(self, one_in: int = 1) -> float:
        """Aggregates one batch in so many. Gives the records that there were for each one aggregated."""
        batches = list(self.batches())
        chosen = batches[one_in // 2 :: one_in] or batches
        for batch in chosen:
            result = self.processor.process_stream_records(
                batch, TABLE, ["hourly", "daily"]
            )
            if result.errors:
                raise RuntimeError(result.errors[0])
        return sum(map(len, batches)) / max(1, sum(map(len, chosen)))

    def batches(self) -> Iterator[list[Any]]:
        while True:
            page = self.streams.get_records(ShardIterator=self.place, Limit=BATCH)
            if not page["Records"]:
                return
            self.place = page["NextShardIterator"]
            yield page["Records"]


def baseline(url: str, terms: Terms, create: bool) -> Caller:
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
        for name, (amount, seconds) in terms.items():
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


PEERS = {"zae": zae, "baseline": baseline}
