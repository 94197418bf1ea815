import socket

import pytest

from weir import Refused, Unavailable, Weir, WeirError
from weir._clock import Clock

from .faults import BAD_GATEWAY, FORBIDDEN, HANG, LOSE_REPLY, TABLE_DOWN, THROTTLED


@pytest.mark.parametrize("call", ["acquire", "record"])
@pytest.mark.parametrize("fault", [LOSE_REPLY, THROTTLED, BAD_GATEWAY, TABLE_DOWN])
def test_a_plain_charge_is_sent_once_and_has_no_key(weir, gateway, call, fault):
    gateway.faults = [fault]
    with pytest.raises(Unavailable):
        getattr(weir, call)("ada", "plain")
    assert [request.headers["Idempotency-Key"] for request in gateway.seen] == [None]


@pytest.mark.parametrize("key", [True, "order é 1"])
def test_an_acquire_with_a_key_is_retried_and_charged_once(weir, gateway, left, key):
    gateway.faults = [THROTTLED, LOSE_REPLY, TABLE_DOWN]
    assert weir.acquire("ada", "plain", tokens=10, idempotency_key=key).replayed
    assert left("plain") == {"rpm": 1, "tokens": 990}


def test_settlements_and_top_ups_are_retried_and_count_once(weir, gateway, left):
    with weir.lease("ada", "stream", tokens=10) as lease:
        lease.consumed(tokens=100)
        gateway.faults = [LOSE_REPLY, THROTTLED]
    assert lease.settle_error is None
    gateway.faults = [LOSE_REPLY]
    assert weir.top_up("ada", "stream", limit="tokens", amount=5).replayed
    assert left("stream") == {"slots": 1, "tokens": 905}


def test_a_settlement_that_gets_no_answer_is_retried(weir, gateway, left):
    lease = weir.acquire("ada", "stream").lease
    gateway.faults = [HANG]
    gateway.client(timeout=1).settle(lease)
    assert left("stream")["slots"] == 1


def test_an_acquire_that_times_out_is_not_sent_again(gateway):
    gateway.faults = [HANG]
    with pytest.raises(Unavailable, match="no answer"):
        gateway.client(timeout=0.2).acquire("ada", "plain")
    assert len(gateway.seen) <= 1


@pytest.fixture
def closed_url():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_an_acquire_is_retried_while_nothing_was_sent(closed_url, monkeypatch):
    pauses = []

    async def back_off(self, seconds):
        pauses.append(seconds)

    monkeypatch.setattr(Clock, "back_off", back_off)
    with pytest.raises(Unavailable, match="ConnectError"):
        Weir(closed_url, timeout=60).acquire("ada")
    assert len(pauses) == 2


def test_allow_admits_when_nothing_listens(closed_url, caplog):
    with Weir(closed_url, on_unavailable="allow").lease("ada", tokens=1) as lease:
        lease.consumed(tokens=2)
    assert lease.decision.degraded
    assert lease.settle_error is None
    assert "without a decision" in caplog.text


@pytest.mark.parametrize("fault", [LOSE_REPLY, THROTTLED, BAD_GATEWAY])
def test_allow_admits_when_the_gateway_fails(gateway, fault):
    gateway.faults = [fault]
    assert gateway.client(on_unavailable="allow").acquire("ada", "plain").degraded


@pytest.mark.parametrize(
    ("fault", "kind"),
    [(None, Refused), (TABLE_DOWN, Unavailable), (FORBIDDEN, WeirError), ((200, "application/json", {}), WeirError)],
)
def test_allow_overrules_neither_weir_nor_a_mistake_in_the_setup(gateway, fault, kind):
    gateway.faults = [fault]
    with pytest.raises(WeirError) as caught:
        gateway.client(on_unavailable="allow").acquire("ada", "shop", usd=1)
    assert type(caught.value) is kind
