from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

from weir import Block, Refused, WeirError
from weir.testing import DevServer

START = datetime(2027, 3, 1, 10, tzinfo=timezone.utc)


def test_an_entity_from_sign_up_to_deletion(weir, left):
    assert weir.get_entity("ada") is None
    weir.put_entity("acme")
    weir.put_entity("ada", {"metadata": {"seat": "1"}}, parent="acme", name="Ada")
    weir.set_plan("ada", "pro")
    assert left("plain")["rpm"] == 100
    weir.patch_entity("ada", {"name": None})
    assert list(weir.entities(parent="acme")) == [("ada", {"parent": "acme", "plan": "pro", "metadata": {"seat": "1"}})]
    with pytest.raises(WeirError, match="has-children"):
        weir.delete_entity("acme")
    weir.delete_entity("ada")
    assert dict(weir.entities(page_size=1)) == {"acme": {}}


def test_entities_are_found_by_prefix_and_by_their_usage(weir, server):
    weir.put_entity("key:a", name="A")
    weir.put_entity("org:a")
    weir.acquire("key:b", "plain")
    server.run_stream()
    assert dict(weir.entities(prefix="key:")) == {"key:a": {"name": "A"}}
    assert dict(weir.entities(prefix="key:", usage_days=1)) == {"key:a": {"name": "A"}, "key:b": {}}


def test_top_ups_resets_and_balances(weir):
    for replayed in (False, True):
        options = {"expires": START + timedelta(days=1), "idempotency_key": "order-1"}
        top_up = weir.top_up("ada", "shop", limit="wallet", amount=Decimal("2.50"), **options)
        assert (top_up.replayed, top_up.added) == (replayed, Decimal("2.5"))
    weir.acquire("ada", "plain", tokens=10)
    weir.reset("ada", "plain", limits=["rpm"])
    limits = {(limit.resource, limit.name): limit for limit in weir.balances("ada").limits}
    assert limits["shop", "wallet"].credits == Decimal("2.5")
    assert (limits["plain", "rpm"].remaining, limits["plain", "tokens"].remaining) == (2, 990)
    assert limits["plain", "tokens"].resets_at == datetime(2027, 4, 1, tzinfo=timezone.utc)


def test_blocks(weir):
    until = START + timedelta(hours=1)
    weir.block("eve", "plain", until=until, reason="flooding")
    assert list(weir.blocks()) == [Block(entity="eve", resource="plain", until=until, reason="flooding")]
    assert (weir.unblock("eve"), weir.unblock("eve", "plain")) == (False, True)
    with pytest.raises(ValueError, match="time zone"):
        weir.block("eve", until=until.replace(tzinfo=None))
    with pytest.raises(WeirError, match="invalid-request"):
        weir.block(None)
    weir.block(weir.EVERYONE, "plain")
    with pytest.raises(Refused):
        weir.acquire("ada", "plain")


@pytest.mark.anyio
async def test_usage_and_alerts_are_paged(weir, server):
    for entity in "abc":
        await weir.aio.acquire(entity, "plain", tokens=600)
    server.run_stream()
    india = START.astimezone(timezone(timedelta(hours=5, minutes=30)))
    usage = weir.usage(start=india, end=india + timedelta(hours=1), page_size=2)
    rows = [row async for row in usage]
    assert [(row.entity, row.start, row.consumed["tokens"]) for row in rows] == [(each, START, 600) for each in "abc"]
    assert list(usage) == rows
    assert (await usage.apage(usage.page().next)).items == rows[2:]
    alerts = sorted((alert.entity, alert.threshold, alert.remaining) for alert in weir.alerts(page_size=1))
    assert alerts == [(each, "50%", 400) for each in "abc"]


def test_the_test_server_says_why_it_cannot_start(tmp_path):
    with pytest.raises(RuntimeError, match="fast"), DevServer({"limits": {"rpm": {"rate": "fast"}}}):
        pass
    with pytest.raises(FileNotFoundError, match="WEIR_BIN"), DevServer("", binary=tmp_path / "missing"):
        pass


def test_max_wait_sleeps_on_the_real_clock(dev):
    weir = dev("limits: { rps: { rate: 10/s, capacity: 1 } }", clock=None).client()
    first = weir.acquire("ada")
    assert weir.acquire("ada", max_wait=30).checked_at > first.checked_at
