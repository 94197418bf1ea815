"""Run by scripts/python-check with an installed package, outside the checkout."""

from importlib.resources import files

import weir
from weir.testing import DevServer

assert "site-packages" in weir.__file__, weir.__file__
assert files("weir").joinpath("py.typed").is_file()
with DevServer("limits: { rpm: { rate: 1/min } }") as server:
    client = weir.Weir(server.url, namespace="default")
    with client.lease("ada") as lease:
        assert lease.decision.lease
    try:
        client.acquire("ada")
    except weir.Refused as refusal:
        assert (refusal.status, refusal.headers["Retry-After"]) == (429, "60")
    else:
        raise AssertionError("the second request was admitted")
print("Admitted, then 429:", weir.__file__)
