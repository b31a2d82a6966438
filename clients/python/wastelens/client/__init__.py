"""The wastelens SDK."""

from wastelens.client.asynchronous import AsyncClient
from wastelens.client.belts import Crossing, Frame, FrameAnswer
from wastelens.client.channels import Tls
from wastelens.client.errors import WastelensError
from wastelens.client.results import (
    Answer,
    Box,
    Classification,
    Composition,
    Decision,
    DeviceStatus,
    Heartbeat,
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
    "Crossing",
    "Decision",
    "DeviceStatus",
    "Frame",
    "FrameAnswer",
    "Heartbeat",
    "Item",
    "Tls",
    "Vote",
    "WastelensError",
]
