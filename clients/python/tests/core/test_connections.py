import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from weir import Refused, Weir, WeirError


def run_script(script, url):
    environment = os.environ | {"WEIR_URL": url, "PYTHONPATH": str(Path(__file__).parents[2] / "src")}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", f"from weir import *\nweir = Weir()\n{script}"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_one_connection_serves_threads_and_successive_event_loops(weir, gateway):
    weir.check("ada", "plain")
    asyncio.run(weir.aio.check("ada", "plain"))
    asyncio.run(weir.aio.check("ada", "plain"))
    with ThreadPoolExecutor() as threads:
        threads.submit(weir.check, "ada", "plain").result()
    assert len({request.port for request in gateway.seen}) == 1
    weir.close()
    weir.check("ada", "plain")
    assert len({request.port for request in gateway.seen}) == 2


@pytest.mark.anyio
async def test_more_calls_than_connections_all_get_a_decision(dev):
    weir = dev("limits: { rpm: { rate: 70/min } }").client(timeout=60)
    outcomes = await asyncio.gather(
        *(weir.aio.acquire(f"{n % 2}", requests=2) for n in range(90)), return_exceptions=True
    )
    assert sum(isinstance(outcome, Refused) for outcome in outcomes) == 20


def test_a_forked_child_has_its_own_connection_and_spares_the_parents(gateway):
    script = """
import gc, os, sys
weir.check("parent", "plain")
if os.fork() == 0:
    weir.check("child", "plain")
    gc.collect()
    sys.exit()
assert os.wait()[1] == 0
weir.check("parent", "plain")
assert "botocore" not in sys.modules
"""
    run_script(script, gateway.url)
    before, child, after = (request.port for request in gateway.seen)
    assert before == after != child


def test_a_settlement_that_nobody_awaits_is_sent_before_the_process_ends(server, left):
    script = """
import asyncio
async def main():
    lease = weir.acquire("ada", "stream").lease
    asyncio.create_task(weir.aio.settle(lease))
    await asyncio.sleep(0)
asyncio.run(main())
"""
    run_script(script, server.url)
    assert left("stream")["slots"] == 1


def test_the_environment_gives_the_url_namespace_and_token(gateway, monkeypatch):
    monkeypatch.setenv("WEIR_URL", gateway.url + "/")
    monkeypatch.setenv("WEIR_NAMESPACE", "other")
    monkeypatch.setenv("WEIR_TOKEN", "secret\n")
    with Weir() as weir, pytest.raises(WeirError, match="no-policy"):
        weir.acquire("ada")
    [request] = gateway.seen
    assert (request.target, request.headers["Authorization"]) == ("/v1/other/acquire", "Bearer secret")
    assert "secret" not in repr(weir)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": None}, "WEIR_URL"),
        ({"url": "weir.invalid:8080"}, "http://"),
        ({"url": "http://weir.invalid/?a"}, "query"),
        ({"url": "http://a:b@weir.invalid"}, "password"),
        ({"namespace": "../x"}, "namespace"),
        ({"token": "a\nb"}, "token"),
        ({"token": "a", "sign": True}, "only one"),
        ({"timeout": 0}, "timeout"),
        ({"on_unavailable": "block"}, "on_unavailable"),
    ],
)
def test_a_bad_setting_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        Weir(**{"url": "http://weir.invalid"} | options)
