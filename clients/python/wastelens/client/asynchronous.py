"""The asyncio client: the calls that devices and dashboards make."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self, Unpack

import grpc

from wastelens.client import requests, results
from wastelens.client.channels import (
    DEFAULT_ADDRESS,
    DEFAULT_TIMEOUT_SECONDS,
    RETRYING_OPTIONS,
    Tls,
    open_channel,
)
from wastelens.client.errors import WastelensError, translated
from wastelens.client.requests import DetectOptions, HeartbeatOptions, Image
from wastelens.client.results import Answer, Classification, Composition, Heartbeat
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub


class AsyncClient:
    """As `Client`. Make it inside the event loop that will use it."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        *,
        key: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        self._address, self._timeout = address, timeout
        self._channel: grpc.aio.Channel = open_channel(
            address, RETRYING_OPTIONS, key, tls, grpc.aio
        )
        self._detection = DetectionServiceStub(self._channel)
        self._classification = ClassificationServiceStub(self._channel)
        self._analytics = AnalyticsServiceStub(self._channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._channel.close()

    async def detect(self, image: Image, **options: Unpack[DetectOptions]) -> Answer:
        request = requests.detect(image, **options)
        with translated(self._address):
            return Answer.from_message(await self._detection.Detect(request, timeout=self._timeout))

    async def heartbeat(self, **options: Unpack[HeartbeatOptions]) -> Heartbeat:
        request = requests.heartbeat(**options)
        with translated(self._address):
            response = await self._detection.Heartbeat(request, timeout=self._timeout)
        return Heartbeat.from_message(response)

    async def classify(self, image: Image, site_id: str = "") -> Classification:
        return results.only(await self.classify_many([requests.image_bytes(image)], site_id))

    async def classify_many(
        self, images: Iterable[Image], site_id: str = ""
    ) -> list[Classification | WastelensError]:
        found = []
        for request, unread in requests.classify(images, site_id):
            with translated(self._address):
                response = await self._classification.Classify(request, timeout=self._timeout)
            found += results.classifications(response, unread)
        return found

    async def composition(
        self, start: datetime | None = None, end: datetime | None = None, site_id: str = ""
    ) -> Composition:
        request = requests.composition(start, end, site_id)
        with translated(self._address):
            counts = await self._analytics.GetComposition(request, timeout=self._timeout)
        return Composition.from_message(counts)
