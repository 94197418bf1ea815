import asyncio
import gc
from contextlib import AsyncExitStack, suppress

import anyio
import pytest

from weir import Refused, Unavailable, WeirError

from .faults import BAD_GATEWAY, Pause


def test_true_totals_replace_the_estimate(weir, left):
    also = [{"entity": "bob", "resource": "plain", "consume": {"tokens": 50}}]
    with weir.lease("ada", "stream", tokens=500, also=also) as lease:
        assert left("stream") == {"slots": 0, "tokens": 500}
        lease.consumed(tokens=100, also=[{"tokens": 7}])
        lease.consumed(tokens=120)
    assert left("stream") == {"slots": 1, "tokens": 880}
    assert left("plain", "bob")["tokens"] == 993


def test_only_a_lease_with_a_hold_or_a_correction_is_settled(weir, gateway):
    with weir.lease("ada", "plain", tokens=5) as lease:
        lease.consumed(tokens=5)
    with suppress(KeyError), weir.lease("ada", "plain"):
        raise KeyError
    assert gateway.routes == ["acquire", "acquire"]
    with weir.lease("bob", "plain", also=[{"entity": "cy"}]) as lease:
        lease.consumed(also=[{"tokens": 1}])
    with weir.lease("bob", "stream"):
        pass
    assert gateway.routes[2:] == ["acquire", "settle"] * 2


@pytest.mark.parametrize(("options", "tokens"), [({}, 960), ({"on_error": "refund"}, 1000)])
def test_what_an_error_costs(weir, left, options, tokens):
    with pytest.raises(KeyError), weir.lease("ada", "stream", tokens=500, **options) as lease:
        lease.consumed(tokens=40)
        raise KeyError
    assert left("stream") == {"slots": 1, "tokens": tokens}


@pytest.mark.anyio
async def test_a_cancel_scope_waits_for_the_settlement(weir, left):
    with anyio.CancelScope() as scope:
        async with weir.lease("ada", "stream", tokens=500) as lease:
            lease.consumed(tokens=40)
            scope.cancel()
            await anyio.sleep_forever()
    assert scope.cancelled_caught
    assert left("stream") == {"slots": 1, "tokens": 960}


@pytest.mark.anyio
async def test_a_settlement_by_hand_outlives_its_cancelled_caller(weir, gateway, left):
    decision = await weir.aio.acquire("ada", "stream", tokens=500)
    with anyio.CancelScope() as scope:
        scope.cancel()
        await weir.aio.settle(decision.lease, tokens=40)
    gateway.wait_for_answers(2)
    assert left("stream") == {"slots": 1, "tokens": 960}


def test_a_settlement_outlives_a_second_cancellation_and_the_loop(weir, gateway, left):
    pause = Pause()
    gateway.faults = [None, pause]

    async def work():
        async with weir.lease("ada", "stream"):
            asyncio.current_task().cancel()
            await asyncio.Future()

    async def main():
        task = asyncio.create_task(work())
        await asyncio.to_thread(pause.reached.wait, 20)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert left("stream")["slots"] == 0
    pause.go.set()
    gateway.wait_for_answers(2)
    assert left("stream")["slots"] == 1


@pytest.mark.anyio
async def test_an_acquire_that_is_admitted_after_its_caller_left_is_given_back(weir, gateway, left):
    pause = Pause()
    gateway.faults = [pause]
    task = asyncio.create_task(weir.lease("ada", "stream", tokens=500).__aenter__())
    await asyncio.to_thread(pause.reached.wait, 20)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    pause.go.set()
    gateway.wait_for_answers(2)
    assert gateway.routes == ["acquire", "release"]
    assert left("stream") == {"slots": 1, "tokens": 1000}


@pytest.mark.anyio
async def test_another_task_can_end_a_lease(weir, left):
    stack = AsyncExitStack()
    lease = await asyncio.create_task(stack.enter_async_context(weir.lease("ada", "stream")))
    lease.consumed(tokens=3)
    await asyncio.create_task(stack.aclose())
    assert left("stream") == {"slots": 1, "tokens": 997}


def test_a_hold_is_renewed_until_the_block_ends(weir, gateway, server):
    with weir.lease("ada", "stream") as lease:
        server.advance(120)
        with pytest.raises(Refused):
            server.client().acquire("ada", "stream")
    server.advance(120)
    assert not lease.lost
    assert gateway.routes == ["acquire", *["renew"] * gateway.routes.count("renew"), "settle"]
    assert gateway.routes.count("renew") <= 12


def test_a_lease_without_holds_outlives_its_own_time(weir, server, left):
    with weir.lease("ada", "plain", tokens=500, lease_ttl_s=60) as lease:
        server.advance(200)
        lease.consumed(tokens=1)
    assert left("plain")["tokens"] == 999


def test_renewals_ride_out_an_outage(weir, gateway, server, left):
    with weir.lease("ada", "stream") as lease:
        gateway.faults = [BAD_GATEWAY] * 12
        server.advance(60)
        assert (lease.lost, gateway.faults, left("stream")["slots"]) == (False, [], 0)


def test_a_lost_slot_is_reported_and_the_totals_are_still_settled(weir, gateway, server, left):
    with weir.lease("ada", "stream") as lease:
        server.client().reset("ada", "stream")
        server.advance(60)
        lease.consumed(tokens=10)
    assert lease.lost
    assert gateway.routes == ["acquire", "renew", "settle"]
    assert left("stream")["tokens"] == 990


def test_a_dropped_lease_stops_renewing(weir, server, left):
    weir.lease("ada", "stream").__enter__()
    weir.check("ada", "stream")  # The engine has let go of the lease by the time that this is answered.
    gc.collect()
    server.advance(60)
    assert left("stream")["slots"] == 1


def test_a_failed_settlement_is_logged_and_not_raised(weir, gateway, caplog):
    with weir.lease("ada", "stream") as lease:
        gateway.faults = [BAD_GATEWAY] * 9
    assert gateway.routes == ["acquire", *["settle"] * 4]
    assert isinstance(lease.settle_error, Unavailable)
    assert "estimate stands" in caplog.text


def test_totals_that_weir_refuses_are_raised_and_free_the_slot(weir, left):
    with pytest.raises(WeirError, match="tokns"), weir.lease("ada", "stream", tokens=5) as lease:
        lease.consumed(tokns=1)
    assert left("stream") == {"slots": 1, "tokens": 995}


def test_misuse_is_named(weir):
    lease = weir.lease("ada", "plain")
    with pytest.raises(RuntimeError, match="not acquired"):
        _ = lease.decision
    with lease, pytest.raises(ValueError, match="also"):
        lease.consumed(also=[{}])
    with pytest.raises(RuntimeError, match="ended"):
        lease.consumed(tokens=1)
    with pytest.raises(RuntimeError, match="once"), lease:
        pass


def test_the_callers_own_key_buys_its_work_once(weir, left):
    with weir.lease("ada", "plain", tokens=10, idempotency_key="job-1"):
        pass
    with pytest.raises(WeirError) as raised, weir.lease("ada", "plain", tokens=10, idempotency_key="job-1"):
        pass
    assert raised.value.code == "already-settled"
    assert left("plain") == {"rpm": 1, "tokens": 990}
