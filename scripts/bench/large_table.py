"""Fills a `weir dev --data` file with 10,000 entities and a month of usage.

A few families' traffic goes through the real limiter and aggregator. Their items are then copied for the rest, straight
into the engine's SQLite file: through the table, the copies would take minutes and fill its stream.
"""

import contextlib
import hashlib
import json
import random
import re
import sqlite3
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .dev import Server, dev

FAMILIES, ORIGINALS, KEYS, DAYS = 1000, 5, 8, 30
POLICY = """
decimals: { usd: 6 }
limits:
  rpm: { rate: 3/min }
resources:
  chat:
    prices: { usd: { tokens: 3/1M } }
  embed:
    prices: { usd: { tokens: 0.10/1M } }
plans:
  team:
    limits:
      rpm: { rate: 600/min }
      monthly: { capacity: 1000000, unit: tokens, reset: billing, alert_at: [1%, 10%] }
      trial: { rate: 5/min, shadow: true }
"""
TABLE, INDEX = '"weir-local-table"', '"weir-local-table::gsi::list"'
# The number in an original's ids, as in `org-0003` and `key-0003-7`.
NUMBER = re.compile(r"(?:(?<=org-)|(?<=key-)|(?<=guest-))\d{4}")
SEPARATOR = "\x1f"


def make_traffic(server: Server) -> None:
    """A family is an organisation, its keys, and a guest that has no record."""
    server.call("PUT", "/v1/default/policy", POLICY)
    callers = []
    for family in range(ORIGINALS):
        org = f"org-{family:04}"
        records = {org: {"name": f"Customer {org}", "plan": "team"}} | {
            f"key-{family:04}-{key}": {"parent": org, "plan": "team"}
            for key in range(KEYS)
        }
        for entity, record in records.items():
            server.call("PUT", f"/v1/default/entity?id={entity}", json.dumps(record))
        callers += [*list(records)[1:], f"guest-{family:04}"]
    rng = random.Random(1)
    for _ in range(DAYS):
        advance = {"advance_ms": timedelta(days=1) // timedelta(milliseconds=1)}
        server.call("POST", "/_dev/clock", json.dumps(advance))
        for entity in callers:
            resources = ["chat"] * (4 if entity.startswith("guest") else 1)
            for resource in resources + ["embed"] * entity.endswith("-0"):
                cost = {"tokens": rng.randrange(100, 4000)}
                body = {"entity": entity, "resource": resource, "consume": cost}
                server.call("POST", "/v1/default/acquire", json.dumps(body), also=429)
        server.call("POST", "/_dev/stream", "{}")


def lane(entity: str, lanes: int) -> int:
    """As in shared/store/src/item.rs."""
    value = 0x811C9DC5
    for byte in entity.encode():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return (value ^ value >> 16) % lanes


def copy_item(database: sqlite3.Connection, text: str, size: int) -> None:
    item = json.loads(text)
    pk, sk = item["pk"]["S"], item["sk"]["S"]
    head, last = pk.rsplit(SEPARATOR, 1)
    if pk.startswith("entity#") and last.isdigit():
        pk = item["pk"]["S"] = f"{head}{SEPARATOR}{lane(sk, 16)}"
    elif pk.startswith("usage#"):
        item["list"]["S"] = f"{head}{SEPARATOR}{lane(last, 8)}"
    # The order in which dynoxide scans.
    order = hashlib.md5(f"Outliers{pk}".encode(), usedforsecurity=False).hexdigest()
    database.execute(
        f"INSERT INTO {TABLE} (pk, sk, item_json, item_size, hash_prefix) VALUES (?, ?, ?, ?, ?)",
        (f"S:{pk}", f"S:{sk}", json.dumps(item), size, order[:6]),
    )
    if "list" in item:
        keys = json.dumps({name: item[name] for name in ("pk", "sk", "list")})
        database.execute(
            f"INSERT INTO {INDEX} VALUES (?, ?, ?, ?, ?)",
            (f"S:{item['list']['S']}", f"S:{sk}", f"S:{pk}", f"S:{sk}", keys),
        )


def copy_families(path: Path) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA cache_size = -400000")
        originals = database.execute(
            f"SELECT item_json, item_size FROM {TABLE}"
            " WHERE pk GLOB 'S:entity#*' OR pk GLOB 'S:bucket#*' OR pk GLOB 'S:usage#*'"
        ).fetchall()
        for text, size in originals:
            if number := NUMBER.search(text):
                parts = NUMBER.split(text)
                for family in range(int(number[0]) + ORIGINALS, FAMILIES, ORIGINALS):
                    copy_item(database, f"{family:04}".join(parts), size)
        # All of it has been counted, and `weir dev` would read it again at every start.
        database.execute("DELETE FROM _stream_records")


def fill(path: Path) -> None:
    """The usage ends now. The file appears only once it is whole."""
    partial = path.with_name(f"{path.name}.partial")
    for suffix in ("", "-wal", "-shm"):
        Path(f"{partial}{suffix}").unlink(missing_ok=True)
    with dev(partial, datetime.now(UTC) - timedelta(days=DAYS)) as server:
        make_traffic(server)
    copy_families(partial)
    partial.rename(path)


def last_charge(path: Path) -> datetime:
    with contextlib.closing(sqlite3.connect(path)) as database:
        (millis,) = database.execute(
            f"SELECT max(item_json ->> '$.updated_at.N') FROM {TABLE} WHERE pk GLOB 'S:bucket#*'"
        ).fetchone()
    return datetime.fromtimestamp(int(millis) / 1000, UTC)
