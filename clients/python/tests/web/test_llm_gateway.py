"""`examples/llm-gateway`, and the commands of its guide."""

import os
import re
import runpy
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from .servers import asgi_server, eventually

ROOT = Path(__file__).parents[4]
EXAMPLE = ROOT / "examples/llm-gateway"


@pytest.fixture
def server(dev):
    return dev(EXAMPLE / "policy.yaml")


@pytest.fixture
def gateway(server, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr("weir.Weir", server.client)  # So that its leases renew on the server's clock.
    with asgi_server(runpy.run_path(str(EXAMPLE / "gateway.py"))["app"]) as client:
        yield client


def chat(key, **call):
    body = {"model": "small-model", "prompt_tokens": 20_000, **call}
    return {"method": "POST", "url": "/chat", "headers": {"authorization": f"Bearer {key}"}, "json": body}


def limit(server, entity, name):
    return next(each for each in server.client().check(entity, "all-models").limits if each.name == name)


def test_the_guides_commands_print_what_it_shows(server, gateway):
    guide = (ROOT / "docs/llm-gateway.md").read_text()
    calls, bill = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", guide)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "PYTHONPATH": str(ROOT / "clients/python/src"), "WEIR_URL": server.url}
    for commands, shown in (calls, bill):
        script = commands.replace(":8000/", f":{gateway.base_url.port}/")
        assert subprocess.check_output(["bash", "-ec", script], cwd=ROOT, env=env, text=True) == shown
        server.run_stream()
    budget = limit(server, "org:tiny", "budget")
    assert budget.remaining == budget.credits == Decimal("4.995")


def test_a_call_that_gets_nothing_costs_nothing(server, gateway):
    failed = gateway.request(**chat("chatbot", fails=True))
    assert (failed.status_code, failed.json()["detail"]) == (502, "the model is overloaded")
    assert gateway.request(**chat("chatbot", model="other")).status_code == 422
    assert gateway.post("/chat", json=chat("")["json"]).status_code == 401
    assert limit(server, "org:acme", "budget").remaining == 500
    assert limit(server, "key:chatbot", "streams").remaining == 2


def test_silent_streams_keep_their_slots_and_a_hang_up_pays_for_what_it_got(server, gateway):
    slow = chat("indexer", seconds_a_chunk=60)
    with gateway.stream(**slow) as first, gateway.stream(**slow) as second:
        streams = [first.iter_lines(), second.iter_lines()]
        assert [next(stream) for stream in streams] == ["250 tokens"] * 2
        server.advance(300)  # The slots' timeout is 2 minutes.
        refused = gateway.request(**chat("indexer"))
        assert (refused.status_code, refused.json()["violated-policies"]) == (429, ["streams"])
    eventually(lambda: limit(server, "key:indexer", "streams").remaining == 2)
    assert gateway.request(**chat("indexer")).text.endswith("1000 tokens\n")
    server.run_stream()
    (row,) = server.client().usage("key:indexer", "small-model", window="month")
    assert (row.direct["requests"], row.direct["input_tokens"], row.direct["output_tokens"]) == (3, 60_000, 1_500)
    assert row.direct["usd"] == Decimal("0.0099")
