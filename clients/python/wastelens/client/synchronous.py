"""The blocking client."""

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
from wastelens.client.datasets import DatasetCalls
from wastelens.client.errors import WastelensError, translated
from wastelens.client.evaluation import EvaluationCalls
from wastelens.client.requests import DetectOptions, Image
from wastelens.client.results import Answer, Classification, Composition
from wastelens.client.training import TrainingCalls
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.classification_pb2 import TeachResponse
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceStub
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.training_pb2_grpc import TrainingServiceStub


class Client(DatasetCalls, EvaluationCalls, TrainingCalls):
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
