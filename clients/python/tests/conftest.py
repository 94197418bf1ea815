import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from weir.testing import DevServer

os.environ.setdefault("WEIR_BIN", str(Path(__file__).parents[3] / "target/debug/weir"))


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """No test finds this machine's Weir or AWS account."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "WEIR_")) and name != "WEIR_BIN":
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


@pytest.fixture
def anyio_backend():
    """Mark an async test with `pytest.mark.anyio`."""
    return "asyncio"


@pytest.fixture
def dev():
    """`dev(policy)` starts a DevServer that lasts for the test."""
    with ExitStack() as stack:
        yield lambda policy, **options: stack.enter_context(DevServer(policy, **options))
