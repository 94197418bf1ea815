from typing import Literal

from ._administering import Administering
from ._call import Awaiting, Blocking, call
from ._deciding import Deciding
from ._settings import resolve
from ._transport import Transport


class Calls(Deciding, Administering):
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @call
    async def close(self) -> None:
        """Lets go of the connections, as collecting the client does. A later call opens new ones."""
        await self._transport.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._transport.settings.base}>"


class AsyncWeir(Calls, Awaiting):
    """The type of `Weir().aio`: the same calls, to be awaited."""


class Weir(Calls, Blocking):
    """One namespace of one Weir. Make one and share it among threads, event loops and forked workers.

    `url`, `namespace` and `token` default to WEIR_URL, WEIR_NAMESPACE and WEIR_TOKEN. Calls are signed if the URL is
    API Gateway's, or if `sign` is True. `timeout` is in seconds. With `on_unavailable="allow"`, an acquire that
    cannot reach Weir gives a `degraded` decision.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        namespace: str | None = None,
        token: str | None = None,
        sign: bool | None = None,
        region: str | None = None,
        timeout: float = 5.0,
        on_unavailable: Literal["raise", "allow"] = "raise",
    ) -> None:
        super().__init__(Transport(resolve(url, namespace, token, sign, region, timeout, on_unavailable)))
        self.aio = AsyncWeir(self._transport)

    def __enter__(self) -> "Weir":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> "Weir":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aio.close()
