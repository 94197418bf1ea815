"""The blocks of the README's section on web apps."""

import re
from pathlib import Path

import pytest

from .apps import event_v2
from .servers import asgi_server, wsgi_server

README = (Path(__file__).parents[2] / "README.md").read_text()
SECTION = README.split("\n## Web apps\n")[1].split("\n## ")[0]
FASTAPI, ASGI, WSGI, LAMBDA = re.findall(r"```python\n(.*?)```", SECTION, re.DOTALL)


@pytest.fixture
def run(dev, monkeypatch):
    monkeypatch.setenv("WEIR_URL", dev("limits: { rpm: { rate: 1/min } }").url)

    def names_of(block):
        names = {}
        exec(block, names)  # noqa: S102
        return names

    return names_of


@pytest.mark.parametrize(
    ("block", "server"),
    [(FASTAPI, asgi_server), (ASGI, asgi_server), (WSGI, wsgi_server)],
    ids=["fastapi", "asgi", "wsgi"],
)
def test_an_app_admits_and_then_refuses(block, server, run):
    with server(run(block)["app"]) as client:
        first, second = (client.get("/", headers={"x-api-key": "key-1"}) for _ in range(2))
    assert "Hello" in first.text
    assert (first.status_code, second.status_code) == (200, 429)


def test_the_handler_admits_and_then_refuses(run):
    handler = run(LAMBDA)["handler"]
    assert [handler(event_v2("/", []), None)["statusCode"] for _ in range(2)] == [200, 429]
