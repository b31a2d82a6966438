"""The blocking client."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self, Unpack

import grpc

from wastelens.client import paging, requests, results
from wastelens.client.channels import DEFAULT_ADDRESS, DEFAULT_TIMEOUT_SECONDS, RETRYING_OPTIONS
from wastelens.client.errors import WastelensError, translated
from wastelens.client.requests import DetectOptions, Image
from wastelens.client.results import Answer, Classification, Composition
from wastelens.v1 import storage_pb2
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.classification_pb2 import TeachResponse
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.storage_pb2_grpc import StorageServiceStub


class Client:
    """Safe to share between threads. `timeout` is each call's deadline, retries included."""

    def __init__(
        self, address: str = DEFAULT_ADDRESS, timeout: float = DEFAULT_TIMEOUT_SECONDS
    ) -> None:
        self._address, self._timeout = address, timeout
        self._channel = grpc.insecure_channel(address, RETRYING_OPTIONS)
        self._detection = DetectionServiceStub(self._channel)
        self._classification = ClassificationServiceStub(self._channel)
        self._analytics = AnalyticsServiceStub(self._channel)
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

    def update_site(
        self, site_id: str, rule_set_toml: str | None = None, wrong_bin_rate: float | None = None
    ) -> storage_pb2.Site:
        """Change what is given, and make the site if it is new."""
        request = storage_pb2.UpdateSiteRequest(
            site_id=site_id, rule_set_toml=rule_set_toml, wrong_bin_rate=wrong_bin_rate
        )
        with translated(self._address):
            return self._storage.UpdateSite(request, self._timeout)

    def sites(self) -> list[storage_pb2.Site]:
        with translated(self._address):
            pages = paging.pages(
                self._storage.ListSites, storage_pb2.ListSitesRequest(), self._timeout
            )
            return [site for page in pages for site in page.sites]

    def models(self, site_id: str = "") -> list[storage_pb2.Model]:
        """A site's taught versions, oldest first."""
        request = storage_pb2.ListModelsRequest(site_id=site_id)
        with translated(self._address):
            pages = paging.pages(self._storage.ListModels, request, self._timeout)
            return [model for page in pages for model in page.models]

    def promote(self, version: str) -> storage_pb2.Site:
        request = storage_pb2.PromoteModelRequest(version=version)
        with translated(self._address):
            return self._storage.PromoteModel(request, self._timeout)

    def roll_back(self, site_id: str = "") -> storage_pb2.Site:
        request = storage_pb2.RollBackModelRequest(site_id=site_id)
        with translated(self._address):
            return self._storage.RollBackModel(request, self._timeout)
