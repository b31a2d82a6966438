"""The augmentation RPCs. They check a request and queue its job."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import grpc

from wastelens.augmentation.orders import AugmentOrder, GanOrder
from wastelens.client import WastelensError
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.client.errors import invalid, not_found
from wastelens.learning.environment import require_train_extra
from wastelens.learning.formats import DatasetError
from wastelens.runtime.callers import ADMINS, caller
from wastelens.runtime.jobs.calls import JobCalls
from wastelens.runtime.jobs.ledger import Ledger
from wastelens.runtime.jobs.shift import Shift
from wastelens.runtime.jobs.worker import Worker
from wastelens.runtime.rpc import rpc
from wastelens.runtime.settings import Settings
from wastelens.runtime.sites import SiteMirror
from wastelens.v1.augmentation_pb2 import AugmentRequest, TrainGanRequest
from wastelens.v1.augmentation_pb2_grpc import AugmentationServiceServicer
from wastelens.v1.datasets_pb2 import Dataset, GetDatasetRequest
from wastelens.v1.jobs_pb2 import Job, JobResult
from wastelens.v1.storage_pb2 import MODEL_KIND_GAN, GetModelRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub


@contextmanager
def _refusing_bad_orders() -> Iterator[None]:
    try:
        yield
    except DatasetError as error:
        raise invalid(str(error)) from None


def _check_stays_at_its_site(name: str, own_site_id: str, dataset: Dataset) -> None:
    if own_site_id not in ("", dataset.site_id):
        raise invalid(f"{name} is of another site than {dataset.version}, which would show it")


class AugmentationService(JobCalls, AugmentationServiceServicer):
    def __init__(
        self, settings: Settings, storage: StorageServiceStub, sites: SiteMirror, one_off: bool
    ) -> None:
        def work(shift: Shift) -> JobResult:
            from wastelens.augmentation.jobs import AugmentationJob

            return AugmentationJob(settings, storage, sites, shift).run()

        self._storage, ledger = storage, Ledger(settings, "augmentation")
        super().__init__(ledger, Worker(settings, ledger, work, True, one_off))

    @rpc(ADMINS)
    def Augment(self, request: AugmentRequest, context: grpc.ServicerContext) -> Job:
        with _refusing_bad_orders():
            order = AugmentOrder.of(request)
        dataset = self._dataset(request.dataset_version)
        request.dataset_version = dataset.version
        if request.backgrounds_version:
            backgrounds = self._dataset(request.backgrounds_version)
            _check_stays_at_its_site(backgrounds.version, backgrounds.site_id, dataset)
            request.backgrounds_version = backgrounds.version
        if request.gan_version:
            question = GetModelRequest(version=request.gan_version)
            gan = self._storage.GetModel(question, DEFAULT_TIMEOUT_SECONDS)
            _check_stays_at_its_site(gan.version, gan.site_id, dataset)
            if gan.kind != MODEL_KIND_GAN:
                raise invalid(f"{gan.version} is not a GAN")
        title = f"augment {dataset.version}: {', '.join(order.methods)}"
        return self.ledger.add(request, title, dataset.site_id)

    @rpc(ADMINS)
    def TrainGan(self, request: TrainGanRequest, context: grpc.ServicerContext) -> Job:
        with _refusing_bad_orders():
            GanOrder.of(request)
        refusal = partial(WastelensError, grpc.StatusCode.FAILED_PRECONDITION)
        require_train_extra("a GAN's training", refusal)
        dataset = self._dataset(request.dataset_version)
        if request.only_class not in ("", *dataset.classes):
            raise invalid(f"there is no class {request.only_class[:80]!r} in {dataset.version}")
        request.dataset_version = dataset.version
        return self.ledger.add(request, f"train a GAN on {dataset.version}", dataset.site_id)

    def _dataset(self, version: str) -> Dataset:
        dataset = self._storage.GetDataset(
            GetDatasetRequest(version=version), DEFAULT_TIMEOUT_SECONDS
        )
        if not caller().covers(dataset.site_id):
            raise not_found("no such data set at this key's sites: see `wastelens dataset list`")
        if not dataset.image_counts.get("train"):
            raise invalid(f"{dataset.version} has no train split")
        return dataset
