"""An acquire, with its waiting and its answer to an outage."""

import logging
from collections.abc import Callable

from ._errors import Refused, Unavailable, WeirError
from ._models import Decision, read
from ._request import Request
from ._transport import Reply, Transport

log = logging.getLogger("weir")


def decision_of(reply: Reply) -> Decision:
    if not isinstance(reply.body.get("allowed"), bool):
        raise WeirError("the answer is not a decision: check that the URL is Weir's")
    return read(Decision, reply.body | {"headers": reply.headers})


async def admit(
    transport: Transport, request: Request, key: str | None, max_wait: float, wanted: Callable[[], bool] = lambda: True
) -> Decision:
    if not max_wait >= 0:
        raise ValueError(f"max_wait must be 0 or more seconds, not {max_wait!r}")
    clock = transport.clock
    deadline = clock.now() + max_wait
    # Time on the wire does not count against the first wait, or max_wait=1 could never cover a wait of 1 s.
    left = max_wait
    while True:
        try:
            return decision_of(await transport.call("POST", "acquire", request.body(), key=key))
        except Refused as refusal:
            if not refusal.retry_after or refusal.retry_after > left:
                raise
            await clock.sleep(refusal.retry_after)
            if not wanted():
                raise
            left = deadline - clock.now()
        except Unavailable as error:
            # Weir's own 503 stands: its policy has had its say, and a flood on one key must not open that key.
            if error.code is not None or not transport.settings.allow_unavailable:
                raise
            log.warning("Admitted a request without a decision: %s", error)
            return Decision(allowed=True, degraded=True)
