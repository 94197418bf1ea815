import uuid

import pytest

from weir.testing import DevServer

POLICY = """
resources:
  default:
    limits: { rpm: { rate: 2/min } }
  stream:
    limits:
      slots: { concurrent: 1, timeout: 5min }
      tokens: { unit: tokens, capacity: 100, reset: never }
  small:
    limits: { tpm: { unit: tokens, rate: 10/min } }
  closed:
    mode: disabled
    limits: { rpm: { rate: 2/min } }
  me:
    public: true
    limits: { rpm: { rate: 2/min } }
"""


@pytest.fixture(scope="package")
def web_dev():
    with DevServer(POLICY) as server:
        yield server


@pytest.fixture
def weir(web_dev):
    return web_dev.client()


@pytest.fixture
def key():
    return f"key:{uuid.uuid4()}"


@pytest.fixture
def left(weir, key):
    """What the key has left of each limit on the resource `stream`."""
    return lambda: {limit.name: limit.remaining for limit in weir.check(key, "stream").limits}
