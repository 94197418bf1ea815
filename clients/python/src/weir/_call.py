"""Makes one `async def` a blocking method of `Weir` and a coroutine method of `AsyncWeir`, with its types."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import Future
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._engine import Work, engine, result_of

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    """Marks the class whose calls block."""


class Awaiting:
    """Marks the class whose calls are awaited."""


class call(Generic[P, T]):
    def __init__(self, method: Callable[Concatenate[Any, P], Work[T]]) -> None:
        @functools.wraps(method)
        def blocking(client: object, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return result_of(self._start(method(client, *args, **kwargs)))

        @functools.wraps(method)
        async def awaiting(client: object, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await asyncio.wrap_future(self._start(method(client, *args, **kwargs)))

        self._blocking = blocking
        self._awaiting = awaiting

    def _start(self, work: Work[T]) -> Future[T]:
        return engine.submit(work)

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Work[T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        function = self._blocking if issubclass(owner, Blocking) else self._awaiting
        return function if client is None else MethodType(function, client)


class committed_call(call[P, T]):
    """A call that goes on if its caller is cancelled."""

    def _start(self, work: Work[T]) -> Future[T]:
        return engine.commit(work)
