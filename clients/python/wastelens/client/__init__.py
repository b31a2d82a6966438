"""The wastelens SDK."""

from wastelens.client.asynchronous import AsyncClient
from wastelens.client.channels import Tls
from wastelens.client.errors import WastelensError
from wastelens.client.results import (
    Answer,
    Box,
    Classification,
    Composition,
    Decision,
    Item,
    Vote,
)
from wastelens.client.synchronous import Client

__all__ = [
    "Answer",
    "AsyncClient",
    "Box",
    "Classification",
    "Client",
    "Composition",
    "Decision",
    "Item",
    "Tls",
    "Vote",
    "WastelensError",
]
