"""Reading a paged list to its end."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar


class _Request(Protocol):
    page_token: str


class _Page(Protocol):
    next_page_token: str


Request = TypeVar("Request", bound=_Request)
Page = TypeVar("Page", bound=_Page)


def pages(
    call: Callable[[Request, float], Page], request: Request, timeout: float
) -> Iterator[Page]:
    while True:
        page = call(request, timeout)
        yield page
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token
