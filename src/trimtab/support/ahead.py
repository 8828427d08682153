"""Making the next item of an iterator on another core, while the last one is used."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def one_ahead(items: Iterator[Item], threads: int) -> Iterator[Item]:
    """Yield the items, none of which may be None. With only one thread, each is made when it is asked for."""
    if threads < 2:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
