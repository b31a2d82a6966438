"""Boxes from the wire."""

from wastelens.client.errors import invalid
from wastelens.v1.types_pb2 import Box


def checked_shares(name: str, box: Box) -> list[float]:
    """Left, top, right and bottom of a box that has an area."""
    if not (0 <= box.left < box.right <= 1 and 0 <= box.top < box.bottom <= 1):
        raise invalid(f"{name}: expected a box in shares of the picture, from 0 to 1")
    return [box.left, box.top, box.right, box.bottom]
