"""Calls the hooks directly, for what the proxy needs a database or another config to show."""

import asyncio
import hashlib
import socket

import pytest
from litellm.proxy._types import ProxyException, UserAPIKeyAuth

from weir.litellm import WeirPlugin
from weir.testing import DevServer

UNITS = ["tokens", "input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens"]
POLICY = {"units": UNITS, "limits": {"streams": {"concurrent": 1}}}
LOOKS_HASHED = "ab" * 32


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def identity(flag=None, **fields):
    caller = UserAPIKeyAuth(**fields)
    if flag:  # LiteLLM sets these only after it has built the object.
        setattr(caller, flag, True)
    return caller


def serve(plugin, caller=None, models=("gpt",), chunks=()):
    """Admits one request, once for each model, and streams the chunks."""
    caller = caller or identity(api_key="sk-1")

    async def stream():
        for chunk in chunks:
            yield chunk

    async def request():
        for model in models:
            data = {"model": model, "litellm_call_id": "1", "messages": []}
            await plugin.async_pre_call_hook(caller, None, data, "acompletion")
        return [chunk async for chunk in plugin.async_post_call_streaming_iterator_hook(caller, stream(), data)]

    return asyncio.run(request())


def usage(dev):
    dev.run_stream()
    return list(dev.client().usage(window="total"))


@pytest.mark.parametrize(
    ("caller", "entity"),
    [
        (identity("via_virtual_key", api_key="sk-1", key_alias="chosen"), f"key:{sha256('sk-1')}"),
        (identity(api_key=LOOKS_HASHED), f"key:{sha256(LOOKS_HASHED)}"),
        (identity(api_key="eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln", user_id="a"), "user:a"),
        (identity(), "user:anonymous"),
        (identity("authenticated_by_custom_auth", api_key="sk-1", key_alias="bot", team_id="acme"), "key:bot"),
    ],
)
def test_with_teams_off_only_the_caller_is_charged(caller, entity):
    with DevServer(POLICY) as dev:
        serve(WeirPlugin(url=dev.url, teams=False), caller)
        assert [row.entity for row in usage(dev)] == [entity]


def test_a_request_that_starts_over_gives_up_its_first_lease():
    with DevServer(POLICY) as dev:
        serve(WeirPlugin(url=dev.url), models=["gpt", "gpt"])
        (row,) = usage(dev)
        assert {unit: amount for unit, amount in row.direct.items() if amount} == {"requests": 2}


def test_events_may_be_cut_anywhere():
    events = b'data: {"usage": {"input_tokens": 12, "output_tokens": 34}}\r\n\r\ndata: [DONE]\n\n'
    chunks = [bytes([byte]) for byte in events]
    with DevServer(POLICY) as dev:
        assert serve(WeirPlugin(url=dev.url), chunks=chunks) == chunks
        assert usage(dev)[0].direct["tokens"] == 46


def test_an_outage_is_503_unless_it_is_allowed():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ProxyException) as refusal:
            serve(WeirPlugin(url=url))
        assert refusal.value.code == "503"
        assert serve(WeirPlugin(url=url, on_unavailable="allow"), chunks=["a"]) == ["a"]


def test_a_policy_without_the_units_is_500_and_logged(caplog):
    with DevServer({"limits": {"rpm": {"rate": "1/min"}}}) as dev, pytest.raises(ProxyException) as refusal:
        serve(WeirPlugin(url=dev.url))
    assert refusal.value.code == "500"
    assert "unknown-unit" in caplog.text


@pytest.mark.parametrize("setting", [{"teams": "no"}, {"max_wait": -1}, {"default_max_tokens": 1.5}, {"max_wiat": 1}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        WeirPlugin(url="http://127.0.0.1", **setting)
