from pathlib import Path

import pytest

from .faults import Gateway


@pytest.fixture
def server(dev):
    return dev(Path(__file__).with_name("policy.yaml"))


@pytest.fixture
def gateway(server):
    with Gateway(server) as gateway:
        yield gateway


@pytest.fixture
def weir(gateway):
    return gateway.client()


@pytest.fixture
def left(server):
    """`left(resource)` gives what remains of each limit, by name, without passing the gateway."""
    direct = server.client()

    def left(resource, entity="ada"):
        return {each.name: each.remaining for each in direct.check(entity, resource).limits if each.entity == entity}

    return left
