"""What every wrapper does."""

import re
import socket
import threading

import pytest

from weir import Weir
from weir.web import client_address

from .apps import WRAPPERS, serving
from .servers import eventually

every = pytest.mark.parametrize("wrapper", WRAPPERS)
streaming = pytest.mark.parametrize("wrapper", ["asgi", "fastapi", "wsgi"])
STREAM = {"resource": "stream", "amounts": {"tokens": 20}}


def get(client, key, path="/", **headers):
    return client.get(path, headers={"x-api-key": key, **headers})


def problem(reply):
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == reply.status_code
    return reply.status_code, reply.json()["code"]


@pytest.fixture
def nowhere():
    """A loopback port of our own, on which nothing listens."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@every
def test_admissions_and_a_429_carry_weirs_headers(wrapper, weir, key):
    with serving(wrapper, weir) as client:
        first, second, third = (get(client, key) for _ in range(3))
    assert (first.status_code, first.text) == (200, "done")
    assert first.headers["x-ratelimit-remaining"] == "1"
    assert first.headers["ratelimit-policy"] == '"rpm";q=2;w=60'
    assert first.headers.get("content-type") != "application/json"
    assert second.headers["x-ratelimit-remaining"] == "0"
    assert problem(third) == (429, "quota-exceeded")
    assert third.headers["retry-after"] == "30"
    assert third.json()["violated-policies"] == ["rpm"]


@every
def test_other_refusals_keep_their_status(wrapper, weir, key):
    options = {
        "resource": lambda request: request.header("resource"),
        "amounts": lambda request: {"tokens": 60},
    }
    with serving(wrapper, weir, **options) as client:
        assert get(client, key, resource="stream").status_code == 200
        assert problem(get(client, key, resource="stream")) == (402, "used-up")
        assert problem(get(client, key, resource="closed")) == (403, "disabled")
        assert problem(get(client, key, resource="small")) == (422, "exceeds-capacity")
        assert problem(get(client, key, resource="r" * 257)) == (400, "invalid-resource")
        assert get(client, key, resource="not-in-the-policy").status_code == 500


@every
def test_a_missing_or_bad_key_is_refused_even_while_weir_is_away(wrapper, nowhere):
    with serving(wrapper, Weir(nowhere, on_unavailable="allow")) as client:
        assert problem(client.get("/")) == (401, "no-key")
        assert problem(get(client, "")) == (401, "no-key")
        for bad in ("k" * 257, "é" * 129, "a\tb", "a\x85b"):
            assert problem(get(client, bad.encode())) == (400, "invalid-key")
        admitted = get(client, "key")
        assert (admitted.status_code, admitted.text) == (200, "done")
        assert "x-ratelimit-limit" not in admitted.headers


@every
def test_a_bad_option_fails_before_the_first_request(wrapper, weir):
    with pytest.raises(ValueError, match="on_error"), serving(wrapper, weir, on_error="free"):
        pass


@streaming
def test_a_key_that_is_not_utf8_is_refused(wrapper, weir):
    with serving(wrapper, weir) as client:
        assert problem(get(client, b"a\xffb")) == (400, "invalid-key")


@every
def test_the_longest_key_is_the_same_entity_behind_every_wrapper(wrapper, weir, key):
    longest = key + "é" * 108
    assert len(longest.encode()) == 256
    with serving(wrapper, weir) as client:
        assert get(client, longest.encode()).status_code == 200
    assert weir.check(longest, "default").limits[0].remaining == 1


@pytest.mark.parametrize("wrapper", ["asgi", "fastapi", "lambda-1.0"])
def test_a_repeated_key_header_is_refused(wrapper, weir, key):
    with serving(wrapper, weir) as client:
        reply = client.get("/", headers=[("x-api-key", key), ("x-api-key", "another")])
    assert problem(reply) == (400, "invalid-request")


@every
def test_an_unreachable_weir_is_a_503_that_does_not_name_it(wrapper, nowhere):
    with serving(wrapper, Weir(nowhere)) as client:
        reply = get(client, "key")
    assert problem(reply) == (503, "unavailable")
    assert reply.headers["retry-after"] == "1"
    assert "127.0.0.1" not in reply.text


@every
def test_the_lease_is_settled_by_the_time_that_the_client_has_its_answer(wrapper, weir, key, left):
    with serving(wrapper, weir, **STREAM) as client:
        for used in (7, 14, 21):
            assert get(client, key, "/used").status_code == 200
            assert left() == {"slots": 1, "tokens": 100 - used}


@every
@pytest.mark.parametrize(("on_error", "cost"), [("charge", 20), ("refund", 0)])
def test_a_failure_frees_the_slot_and_costs_what_was_chosen(wrapper, on_error, cost, weir, key, left):
    with serving(wrapper, weir, on_error=on_error, **STREAM) as client:
        assert get(client, key, "/502").status_code == 502
        assert left() == {"slots": 1, "tokens": 100 - cost}
        assert get(client, key, "/raise").status_code == 500
        assert left() == {"slots": 1, "tokens": 100 - 2 * cost}


@streaming
def test_a_stream_holds_its_slot_until_it_ends(wrapper, weir, key, left):
    end = threading.Event()
    with (
        serving(wrapper, weir, end, **STREAM) as client,
        client.stream("GET", "/stream", headers={"x-api-key": key}) as reply,
    ):
        lines = reply.iter_lines()
        assert [next(lines) for _ in range(3)] == ["chunk"] * 3
        assert "ratelimit" in reply.headers
        assert get(client, key).json()["violated-policies"] == ["slots"]
        end.set()
        list(lines)
        assert left() == {"slots": 1, "tokens": 93}


@streaming
def test_a_hang_up_frees_the_slot_and_is_never_refunded(wrapper, weir, key, left, caplog):
    with serving(wrapper, weir, on_error="refund", **STREAM) as client:
        with client.stream("GET", "/stream", headers={"x-api-key": key}) as reply:
            lines = reply.iter_lines()
            next(lines)
            assert left() == {"slots": 0, "tokens": 80}
        eventually(lambda: left() == {"slots": 1, "tokens": 93})
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.parametrize("wrapper", ["asgi", "wsgi", "lambda-1.0", "lambda-2.0"])
def test_only_skipped_requests_pass_without_a_key(wrapper, weir):
    with serving(wrapper, weir, skip=lambda request: request.path == "/health") as client:
        assert client.get("/health").status_code == 200
        assert client.get("/").status_code == 401


@every
def test_repeated_forwarded_headers_are_one_list(wrapper, weir):
    visitor = f"2001:db8:{list(WRAPPERS).index(wrapper) + 1}::"
    hops = ["192.0.2.66", f"{visitor}7", "10.0.0.1"]
    address = client_address(trusted_proxies=["127.0.0.1", "10.0.0.0/8"])
    with serving(wrapper, weir, key=address) as client:
        assert client.get("/", headers=[("x-forwarded-for", hop) for hop in hops]).is_success
    assert weir.check(f"ip:{visitor}/64", "default").limits[0].remaining == 1


FAMILY = """
entities:
  acme:
    limits:
      rpm: { capacity: 7777, reset: "0 0 1 1 *" }
      pool: { unit: tokens, rate: 4242/day }
  child: { parent: acme, limits: { rpm: { rate: 9999/min }, own: { rate: 50/min } } }
  closed-acme: { mode: disabled }
  orphan: { parent: closed-acme, limits: { own: { rate: 50/min } } }
"""


@every
def test_an_end_user_is_told_nothing_of_a_parent(wrapper, dev):
    weir = dev(FAMILY).client()
    with serving(wrapper, weir, amounts=lambda request: {"tokens": int(request.header("tokens"))}) as client:
        asked = [("child", "1"), ("child", "4000"), ("child", "4000"), ("child", "5000"), ("orphan", "0")]
        replies = [get(client, key, tokens=tokens) for key, tokens in asked]
    assert [reply.status_code for reply in replies] == [200, 200, 429, 422, 403]
    for reply in replies:
        assert not re.search("acme|7777|4242", f"{reply.text} {dict(reply.headers)}")
    roomy, tight, refused = replies[:3]
    assert roomy.headers["x-ratelimit-remaining"] == "49"
    assert tight.headers["ratelimit-policy"] == '"own";q=50;w=60'
    assert int(refused.headers["retry-after"]) > 60
    assert {limit["name"] for limit in refused.json()["limits"]} == {"rpm", "own"}
