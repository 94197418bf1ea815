"""Makes one `async def` a blocking method of `Weir` and a coroutine method of `AsyncWeir`, with its types."""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._engine import Work, engine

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
            return engine.run(method(client, *args, **kwargs))

        @functools.wraps(method)
        async def awaiting(client: object, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await engine.arun(method(client, *args, **kwargs))

        self._blocking = blocking
        self._awaiting = awaiting

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Work[T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        function = self._blocking if issubclass(owner, Blocking) else self._awaiting
        return function if client is None else MethodType(function, client)
