"""The one background event loop on which every call runs, whichever thread or loop made it.

So calls are written once, connections outlive the caller's loop, a blocked caller still renews its leases,
and a cancelled one still settles them.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Work = Coroutine[Any, Any, T]

EXIT_WAIT = 5.0


def _resolve(future: Future[T], compute: Callable[[], T]) -> None:
    try:
        future.set_result(compute())
    except Exception as error:  # noqa: BLE001 - whoever waits for the future gets it
        future.set_exception(error)


class DaemonExecutor(ThreadPoolExecutor):
    """For name and credential look-ups. The standard pool refuses work once the main thread has ended."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        threading.Thread(
            target=_resolve, args=(future, partial(fn, *args, **kwargs)), name="weir-lookup", daemon=True
        ).start()
        return future


class Engine:
    def __init__(self) -> None:
        self._running: set[Future[Any]] = set()
        self._forget()

    def _forget(self) -> None:
        self._lock = threading.RLock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def after_fork(self) -> None:
        # The child shares the parent's sockets and selector. Collecting the parent's work would tidy them up for both.
        _inherited.append((self._loop, self._running))
        self._running = set()
        self._forget()

    def submit(self, work: Work[T]) -> Future[T]:
        """Starts the work. It runs to its end unless the future is cancelled."""
        with self._lock:
            if self._loop is None:
                loop = asyncio.SelectorEventLoop()
                loop.set_default_executor(DaemonExecutor())
                threading.Thread(target=loop.run_forever, name="weir", daemon=True).start()
                self._loop = loop
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def run(self, work: Work[T]) -> T:
        return result_of(self.submit(work))

    async def arun(self, work: Work[T]) -> T:
        return await asyncio.wrap_future(self.submit(work))

    def commit(self, work: Work[T]) -> Future[T]:
        """Starts work that cancelling the future does not stop."""
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()
        self.submit(work).add_done_callback(lambda done: _resolve(outcome, done.result))
        return outcome

    def drain(self) -> None:
        """Gives work that nobody waits for, such as a cancelled task's settlement, a moment to end."""
        wait(self._running.copy(), EXIT_WAIT)


def result_of(future: Future[T]) -> T:
    try:
        return future.result()
    finally:
        future.cancel()  # Does something only if the wait was interrupted.


_inherited: list[object] = []
engine = Engine()
atexit.register(engine.drain)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=engine.after_fork)
