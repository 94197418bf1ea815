import ast
import inspect
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

POLICY = """
decimals: { usd: 6 }
units: [input_tokens]
resources:
  chat:
    limits:
      tpm: { unit: output_tokens, rate: 1000/min }
      wallet: { unit: usd, capacity: 0, reset: never }
  search:
    limits: { rpm: { rate: 1/min } }
plans: { free: {}, pro: {} }
"""


async def call_model():
    return SimpleNamespace(tokens=120)


@pytest.mark.anyio
async def test_the_root_readmes_code_runs(dev, monkeypatch):
    server = dev(POLICY)
    monkeypatch.setenv("WEIR_URL", server.url)
    [block] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[4] / "README.md").read_text(), re.DOTALL)
    await eval(compile(block, "README.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {"call_model": call_model})
    assert {limit.name: limit.remaining for limit in server.client().check("key-1", "chat").limits}["tpm"] == 880


@pytest.mark.anyio
async def test_the_readmes_code_runs(dev, monkeypatch, capsys):
    server = dev(POLICY)
    server.client().acquire("key-1", "search")
    monkeypatch.setenv("WEIR_URL", server.url)
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    sections = dict(section.split("\n", 1) for section in re.split(r"^##? ", readme, flags=re.MULTILINE)[1:])
    names = {"call_model": call_model}
    del sections["Web apps"]  # tests/web has those.
    for block in re.findall(r"```python\n(.*?)```", "".join(sections.values()), re.DOTALL):
        result = eval(compile(block, "README.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(result):
            await result
    assert {"429 60.0 60", "wallet 25.5"} <= set(capsys.readouterr().out.splitlines())
    assert {limit.name: limit.remaining for limit in server.client().check("key-1", "chat").limits}["tpm"] == 880
