"""The training RPCs. They check a request and queue its job, and load no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import grpc

from wastelens.client import WastelensError
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS as _SECONDS
from wastelens.client.errors import invalid, not_found
from wastelens.learning.environment import missing_libraries, require_train_extra
from wastelens.runtime.callers import ADMINS, caller
from wastelens.runtime.jobs.calls import JobCalls
from wastelens.runtime.jobs.ledger import Ledger
from wastelens.runtime.jobs.shift import Shift
from wastelens.runtime.jobs.worker import Worker
from wastelens.runtime.rpc import rpc
from wastelens.runtime.settings import Settings
from wastelens.runtime.sites import SiteMirror
from wastelens.training.errors import TrainingError
from wastelens.v1.datasets_pb2 import GetDatasetRequest
from wastelens.v1.jobs_pb2 import Job, JobResult
from wastelens.v1.storage_pb2 import MODEL_KIND_DETECTOR, GetModelRequest, Model
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.training_pb2 import OptimiseRequest, TrainRequest
from wastelens.v1.training_pb2_grpc import TrainingServiceServicer


@contextmanager
def _refusing_bad_orders() -> Iterator[None]:
    try:
        yield
    except TrainingError as error:
        raise invalid(str(error)) from None


class TrainingService(JobCalls, TrainingServiceServicer):
    def __init__(
        self, settings: Settings, storage: StorageServiceStub, sites: SiteMirror, one_off: bool
    ) -> None:
        def work(shift: Shift) -> JobResult:
            from wastelens.training.jobs import do_job

            return do_job(settings, storage, sites, shift)

        self._storage, ledger = storage, Ledger(settings, "training")
        super().__init__(ledger, Worker(settings, ledger, work, not missing_libraries(), one_off))

    def check_able(self) -> None:
        require_train_extra(
            "training", partial(WastelensError, grpc.StatusCode.FAILED_PRECONDITION)
        )

    @rpc(ADMINS)
    def Train(self, request: TrainRequest, context: grpc.ServicerContext) -> Job:
        parent = self._detector(request.parent_version)
        start = str(request.WhichOneof("start") or "").replace("_", "-")
        what = request.classifier_recipe or (f"from {parent.version}" if parent.version else start)
        return self._queued(request, parent, f"train {what}".strip())

    @rpc(ADMINS)
    def Optimise(self, request: OptimiseRequest, context: grpc.ServicerContext) -> Job:
        parent = self._detector(request.model_version)
        request.dataset_version = request.dataset_version or parent.dataset_version
        if not request.dataset_version:
            raise invalid("name a data set to judge it on: it was not trained on a stored one")
        action = "quantise" if request.int8 else "prune"
        return self._queued(request, parent, f"{action} {parent.version or 'shipped-detector'}")

    def _detector(self, version: str) -> Model:
        if not version:
            return Model()
        model = self._storage.GetModel(GetModelRequest(version=version), _SECONDS)
        if model.site_id and not caller().covers(model.site_id):
            raise not_found(f"no model version {version!r} at this key's sites")
        if model.kind != MODEL_KIND_DETECTOR:
            raise invalid(f"{version} is not a detector")
        return model

    def _queued(self, request: TrainRequest | OptimiseRequest, parent: Model, title: str) -> Job:
        from wastelens.training.orders import Order

        self.check_able()
        question = GetDatasetRequest(version=request.dataset_version)
        dataset = self._storage.GetDataset(question, _SECONDS)
        if not caller().covers(dataset.site_id):
            raise not_found("no such data set at this key's sites: see `wastelens dataset list`")
        for split in ("train", "valid"):
            if not dataset.image_counts.get(split):
                raise invalid(f"{dataset.version} has no {split} split: import it with --split")
        with _refusing_bad_orders():
            Order.of(request).check_fits(dataset.version, has_boxes=dataset.box_count > 0)
        request.dataset_version = dataset.version
        # A model holds what its photos taught it, so it stays at their site.
        site_id = dataset.site_id or parent.site_id
        return self.ledger.add(request, f"{title} on {dataset.version}", site_id)
