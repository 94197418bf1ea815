"""All of the client's waiting, so that `weir.testing` can put it on the server's manual clock."""

import asyncio
import random
import time
from collections.abc import Callable

from ._engine import Work, engine


class Clock:
    def now(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        """Sleeps a little longer than asked, so that callers who failed together do not return together."""
        await asyncio.sleep(seconds + random.uniform(0, min(seconds, 0.05)))

    async def back_off(self, seconds: float) -> None:
        await self.sleep(seconds)

    def later(self, seconds: float, job: Callable[[], Work[None]]) -> Callable[[], None]:
        """Runs the job after a time, unless the function that this returns is called first."""
        return asyncio.get_running_loop().call_later(seconds, lambda: engine.submit(job())).cancel
