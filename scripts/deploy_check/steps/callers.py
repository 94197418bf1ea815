"""The packages, curl and weir serve work against the stack."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from .. import packages
from ..report import eventually, expect
from ..stack import NAME, Stack, variables_of
from .calls import acquire, expect_status, usage


def tokens_left(stack: Stack, entity: str) -> int:
    body = json.dumps({"entity": entity, "resource": "chat"})
    limits = stack.call("POST", "/v1/clients/check", body).json()["limits"]
    return int(limits[1]["remaining"])


def serves_the_packages(stack: Stack) -> None:
    """The Python and TypeScript packages sign, are refused, wait and settle"""
    policy = "limits: { r: { rate: 1/5s }, t: { unit: tokens, rate: 1/day, capacity: 1000 } }"
    expect_status("PUT /policy", stack.call("PUT", "/v1/clients/policy", policy), 200)
    keys = variables_of(stack.granted_user("application", "Admin"))
    for name, install in [("python", packages.python), ("node", packages.node)]:
        with TemporaryDirectory() as folder:
            printed = stack.aws.run(
                *install(stack.aws, Path(folder)),
                WEIR_URL=stack.url(),
                WEIR_NAMESPACE="clients",
                **keys,
            )
        expect(name, printed.split(), ["429", "Signed"])
        expect("tokens left", tokens_left(stack, name), 270)


def serves_curl(stack: Stack) -> None:
    """The curl example signs, waits out a Retry-After and settles"""
    keys = variables_of(stack.granted_user("script", "Decide"))
    # curl signs the `$` of the emulator's path wrongly. It takes any .localhost name for loopback.
    url = f"http://{stack.ids['Api']}.execute-api.localhost:{stack.aws.port}/v1/clients"
    stack.call("POST", "/v1/clients/acquire", '{"entity": "curl", "resource": "chat"}')
    printed = stack.aws.run("examples/curl/client.sh", url, "curl", **keys)
    first_words = [line.split()[0] for line in printed.splitlines()]
    expect("printed", first_words, ["waiting", "settled"])
    expect("tokens left", tokens_left(stack, "curl"), 270)


def serves_from_a_process(stack: Stack) -> None:
    """weir serve, with its managed policy, shares the stack's limits and usage"""
    body = {"entity": "heidi", "resource": "chat", "consume": {"tokens": 100}}
    role = stack.granted_user("sidecar", "Serve")
    with stack.serving(role, "serve", "--stack", NAME) as url:
        for _ in range(2):
            with urlopen(f"{url}/v1/shop/acquire", json.dumps(body).encode()) as reply:
                expect("acquire from the process", reply.status, 201)
    statuses = [acquire(stack, "heidi").status for _ in range(2)]
    expect("then through the gateway", statuses, [201, 429])
    eventually("usage", lambda: usage(stack, "heidi"), {"requests": 3, "tokens": 300})
