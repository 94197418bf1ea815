from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from ._engine import Work, engine

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None
    """The next page's cursor. A short or empty page can still have one."""
    complete: bool
    """False if Weir can tell that usage is still on its way."""


class Listing(Generic[T]):
    """Rows that are fetched a page at a time, as `for` or `async for` needs them."""

    def __init__(self, fetch: Callable[[str | None], Work[Page[T]]]) -> None:
        self._fetch = fetch

    def page(self, cursor: str | None = None) -> Page[T]:
        return engine.run(self._fetch(cursor))

    async def apage(self, cursor: str | None = None) -> Page[T]:
        return await engine.arun(self._fetch(cursor))

    def __iter__(self) -> Iterator[T]:
        page = self.page()
        yield from page.items
        while page.next is not None:
            page = self.page(page.next)
            yield from page.items

    async def __aiter__(self) -> AsyncIterator[T]:
        cursor = None
        while True:
            page = await self.apage(cursor)
            for item in page.items:
                yield item
            if (cursor := page.next) is None:
                return
