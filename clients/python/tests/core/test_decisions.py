import json
import pickle
from decimal import Context, Decimal, localcontext

import pytest

from weir import Refused, WeirError


def test_a_refusal_carries_its_wait_limits_headers_and_body(weir):
    assert weir.acquire("ada", "plain").headers["x-ratelimit-remaining"] == "1"
    weir.acquire("ada", "plain")
    with pytest.raises(Refused) as caught:
        weir.acquire("ada", "plain")
    for refusal in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (refusal.status, refusal.retry_after, refusal.headers["Retry-After"]) == (429, 30, "30")
        assert [limit.name for limit in refusal.limits if limit.exceeded] == ["rpm"]
        assert json.loads(refusal.body)["violated-policies"] == ["rpm"]
        assert "content-length" not in refusal.headers
    check = weir.check("ada", "plain")
    assert (check.allowed, check.retry_after) == (False, 30)


def test_no_wait_helps_a_402_or_a_403(weir, gateway):
    weir.block("eve")
    for entity, status in (("ada", 402), ("eve", 403)):
        with pytest.raises(Refused) as caught:
            weir.acquire(entity, "shop", usd=1, max_wait=600)
        assert (caught.value.status, caught.value.retry_after) == (status, None)
    assert gateway.routes == ["block", "acquire", "acquire"]


@pytest.mark.parametrize(("units", "code"), [({"tokens": 1001}, "exceeds-capacity"), ({"tokns": 1}, "unknown-unit")])
def test_other_errors_are_not_refusals(weir, units, code):
    with pytest.raises(WeirError) as caught:
        weir.acquire("ada", "plain", **units)
    assert (type(caught.value), caught.value.code) == (WeirError, code)


def test_max_wait_waits_out_only_what_fits(weir, gateway):
    first = weir.acquire("ada", "plain", requests=2)
    with pytest.raises(Refused):
        weir.acquire("ada", "plain", max_wait=29.9)
    assert (weir.acquire("ada", "plain", max_wait=30).checked_at - first.checked_at).total_seconds() == 30
    assert len(gateway.seen) == 4


def test_max_wait_bounds_the_sum_of_its_waits(weir, gateway):
    weir.acquire("ada", "stream")
    with pytest.raises(Refused):
        weir.acquire("ada", "stream", max_wait=3.5)
    assert len(gateway.seen) == 1 + 4


def test_amounts_stay_exact_whatever_the_decimal_context(weir, left):
    with localcontext(Context(prec=3)):
        weir.top_up("ada", "shop", limit="wallet", amount=Decimal("999999999.999999"), expires="never")
        decision = weir.acquire("ada", "shop", usd=Decimal("1E-6"))
        weir.record("ada", "shop", usd=0.1)
    assert decision.limits[0].remaining == Decimal("999999999.999998")
    assert left("shop") == {"wallet": Decimal("999999999.899998")}


@pytest.mark.parametrize("amount", [100.0, Decimal("1E+2"), Decimal("100.00")])
def test_a_whole_amount_is_sent_as_digits(weir, left, amount):
    weir.acquire("ada", "plain", amounts={"tokens": amount})
    assert left("plain")["tokens"] == 900


def test_bad_arguments_are_named_and_send_nothing(weir, gateway):
    for amount in (-1, float("nan"), Decimal("Infinity"), True, "5", None):
        with pytest.raises((TypeError, ValueError), match="tokens"):
            weir.lease("ada", "plain", tokens=amount)
    for option, value in (("max_wait", -1), ("on_error", "free"), ("idempotency_key", "a\r\nb: c")):
        with pytest.raises(ValueError, match=option), weir.lease("ada", "plain", **{option: value}):
            pass
    assert gateway.seen == []


@pytest.mark.anyio
async def test_a_lease_can_be_handled_by_hand(weir, server, left):
    decision = await weir.aio.acquire("ada", "stream", tokens=100)
    server.advance(20)
    assert (await weir.aio.renew(decision.lease)).holds_end_at > decision.holds_end_at
    await weir.aio.settle(decision.lease, tokens=30)
    await weir.aio.release((await weir.aio.acquire("ada", "stream", tokens=500)).lease)
    assert left("stream") == {"slots": 1, "tokens": 970}
