"""A list request's page size and token."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from wastelens.client.errors import invalid

Row = TypeVar("Row")


def page_size(wanted: int, default: int = 100, largest: int = 1000) -> int:
    if wanted < 0:
        raise invalid(f"page_size: expected 0 or more, got {wanted}")
    return min(wanted or default, largest)


def numbered_page(token: str) -> int:
    if not re.fullmatch(r"[0-9]{0,15}", token):
        raise invalid("page_token: expected the next_page_token of an earlier answer")
    return int(token or 0)


def next_token(rows: Sequence[Row], size: int, key_of: Callable[[Row], object]) -> str:
    """Fetch one row more than `size`: it shows that another page follows."""
    return str(key_of(rows[size - 1])) if len(rows) > size else ""
