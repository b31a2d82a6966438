"""The blocking client."""

from collections.abc import Generator, Iterable
from datetime import datetime
from typing import Self, Unpack

import grpc

from wastelens.client import belts, requests, results
from wastelens.client.analytics import AnalyticsCalls
from wastelens.client.belts import BeltOptions, Frame, FrameAnswer
from wastelens.client.channels import (
    DEFAULT_ADDRESS,
    DEFAULT_TIMEOUT_SECONDS,
    RETRYING_OPTIONS,
    Tls,
    open_channel,
)
from wastelens.client.datasets import DatasetCalls
from wastelens.client.errors import WastelensError, translated
from wastelens.client.evaluation import EvaluationCalls
from wastelens.client.requests import DetectOptions, HeartbeatOptions, Image
from wastelens.client.results import Answer, Classification, Composition, DeviceStatus, Heartbeat
from wastelens.client.training import TrainingCalls
from wastelens.client.watching import watch
from wastelens.v1.analytics_pb2 import ListDeviceStatusRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.augmentation_pb2_grpc import AugmentationServiceStub
from wastelens.v1.classification_pb2 import TeachResponse
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceStub
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.training_pb2_grpc import TrainingServiceStub


class Client(AnalyticsCalls, DatasetCalls, EvaluationCalls, TrainingCalls):
    """Safe to share between threads. `timeout` is each call's deadline, retries included.

    With a `key`, a server on another machine is reached over TLS unless `tls` is False.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        *,
        key: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        self._address, self._timeout = address, timeout
        self._channel: grpc.Channel = open_channel(address, RETRYING_OPTIONS, key, tls)
        self._detection = DetectionServiceStub(self._channel)
        self._classification: ClassificationServiceStub = ClassificationServiceStub(self._channel)
        self._analytics = AnalyticsServiceStub(self._channel)
        self._evaluation = EvaluationServiceStub(self._channel)
        self._augmentation = AugmentationServiceStub(self._channel)
        self._training = TrainingServiceStub(self._channel)
        self._storage = StorageServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def detect(self, image: Image, **options: Unpack[DetectOptions]) -> Answer:
        """Find the items in a picture, given as bytes or a path."""
        request = requests.detect(image, **options)
        with translated(self._address):
            return Answer.from_message(self._detection.Detect(request, self._timeout))

    def heartbeat(self, **options: Unpack[HeartbeatOptions]) -> Heartbeat:
        """Say that this device is alive, and what its sensors read."""
        request = requests.heartbeat(**options)
        return Heartbeat.from_message(self._call(self._detection.Heartbeat, request))

    def watch(
        self, frames: Iterable[Frame], live: bool = False, **options: Unpack[BeltOptions]
    ) -> Generator[FrameAnswer, None, None]:
        """Count the items on a belt.

        With `live`, frames that the server cannot keep up with are dropped, and a lost connection
        is made again.
        """
        settings = belts.stream_settings(**options)
        with translated(self._address):
            yield from watch(self._detection, settings, frames, live, self._timeout)

    def device_status(self, site_id: str = "") -> list[DeviceStatus]:
        request = ListDeviceStatusRequest(site_id=site_id, page_size=1000)
        pages = self._pages(self._analytics.ListDeviceStatus, request)
        return [DeviceStatus.from_message(status) for page in pages for status in page.devices]

    def classify(self, image: Image, site_id: str = "") -> Classification:
        """Say what the one item in a picture is."""
        return results.only(self.classify_many([requests.image_bytes(image)], site_id))

    def classify_many(
        self, images: Iterable[Image], site_id: str = ""
    ) -> list[Classification | WastelensError]:
        """Classify in batches. A picture that cannot be read gives an error in its place."""
        found = []
        for request, unread in requests.classify(images, site_id):
            with translated(self._address):
                response = self._classification.Classify(request, self._timeout)
            found += results.classifications(response, unread)
        return found

    def teach(
        self, photos: Iterable[tuple[str, Image]], site_id: str = "", timeout: float = 600
    ) -> TeachResponse:
        """Adapt a site's model to pairs of category and photo."""
        lesson = requests.Lesson(photos, site_id)
        try:
            with translated(self._address):
                return self._classification.Teach(iter(lesson), timeout)
        finally:
            lesson.check()

    def composition(
        self, start: datetime | None = None, end: datetime | None = None, site_id: str = ""
    ) -> Composition:
        request = requests.composition(start, end, site_id)
        with translated(self._address):
            return Composition.from_message(self._analytics.GetComposition(request, self._timeout))
