"""An augmentation job: fetch from storage, work in a child process, store the result."""

from collections.abc import Iterator
from pathlib import Path

from wastelens.augmentation.orders import AugmentOrder, GanOrder
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.client.datasets import dataset_upload
from wastelens.client.limits import DATASET_TIMEOUT_SECONDS, DEFAULT_SITE
from wastelens.client.transfers import download_bundle, upload_bundle
from wastelens.learning.datasets.fetching import fetch_photos
from wastelens.learning.environment import TRAINING_ENVIRONMENT
from wastelens.learning.formats import SPLITS
from wastelens.runtime.jobs.child import run_in_child
from wastelens.runtime.jobs.shift import Shift
from wastelens.runtime.settings import Settings
from wastelens.runtime.sites import SiteMirror
from wastelens.v1.augmentation_pb2 import AugmentRequest, TrainGanRequest
from wastelens.v1.datasets_pb2 import (
    Dataset,
    DatasetImage,
    GetDatasetRequest,
    ReadDatasetRequest,
    ReadDatasetResponse,
)
from wastelens.v1.jobs_pb2 import JobProgress, JobResult
from wastelens.v1.storage_pb2 import Model
from wastelens.v1.storage_pb2_grpc import StorageServiceStub


class AugmentationJob:
    def __init__(
        self, settings: Settings, storage: StorageServiceStub, sites: SiteMirror, shift: Shift
    ) -> None:
        self._settings, self._storage, self._sites, self._shift = settings, storage, sites, shift
        self._folder = shift.folder.resolve()

    def run(self) -> JobResult:
        entry = self._shift.entry
        if entry.kind == AugmentRequest.DESCRIPTOR.name:
            return self._augment(AugmentRequest.FromString(entry.request))
        request = TrainGanRequest.FromString(entry.request)
        dataset = self._fetch(request.dataset_version, "photos")
        made = self._in_child(gan=GanOrder.of(request).model_dump(), name=dataset.version)
        lineage = Model(site_id=dataset.site_id, dataset_version=dataset.version)
        return JobResult(version=upload_bundle(self._storage, made, lineage).version)

    def _augment(self, request: AugmentRequest) -> JobResult:
        dataset, detector = self._fetch(request.dataset_version, "photos"), self._settings.detector
        if request.backgrounds_version:
            self._fetch(request.backgrounds_version, "backgrounds")
        if request.gan_version:
            download_bundle(self._storage, request.gan_version, self._folder / "gan")
            self._sites.refresh()
            if serving := self._sites.get_or_new(dataset.site_id or DEFAULT_SITE).detector:
                detector = download_bundle(
                    self._storage, serving.version, self._folder / "detector"
                )
        order = AugmentOrder.of(request).model_dump()
        listing = self._in_child(augment=order, detector=str(detector.resolve()))
        made = ReadDatasetResponse.FromString(listing.read_bytes()).images
        if not made:
            return JobResult(version=dataset.version, notes=["Every class has that many already."])

        def images() -> Iterator[DatasetImage]:
            old = ReadDatasetRequest(version=dataset.version)
            for part in self._storage.ReadDataset(old, DATASET_TIMEOUT_SECONDS):
                yield from part.images
            for done, image in enumerate(made):
                self._shift.report(JobProgress(stage="storing", share_done=done / len(made)))
                filled = DatasetImage(
                    content=(self._folder / "made" / image.picture_id).read_bytes()
                )
                filled.MergeFrom(image)
                yield filled

        record = Dataset(
            name=dataset.name,
            site_id=dataset.site_id,
            parent_version=dataset.version,
            classes=dataset.classes,
            category_ids=dataset.category_ids,
        )
        stored = self._storage.CreateDataset(
            dataset_upload(record, images()), DATASET_TIMEOUT_SECONDS
        )
        return JobResult(version=stored.version, notes=[f"Made {len(made)} pictures."])

    def _fetch(self, version: str, name: str) -> Dataset:
        """Held-out photos too, but only so that their copies in `train` are known."""

        def fetched(share: float) -> None:
            self._shift.report(JobProgress(stage="fetching photos", share_done=share))

        dataset = self._storage.GetDataset(
            GetDatasetRequest(version=version), DEFAULT_TIMEOUT_SECONDS
        )
        fetch_photos(self._storage, dataset, self._folder / name, fetched, SPLITS)
        return dataset

    def _in_child(self, **given: object) -> Path:
        given |= {"folder": str(self._folder), "cores": self._settings.cores}
        module = "wastelens.augmentation.job_process"
        return Path(run_in_child(self._shift, module, given, TRAINING_ENVIRONMENT))
