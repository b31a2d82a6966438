"""A training job: fetch from storage, train in a child process, register the result."""

from pathlib import Path

from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS
from wastelens.client.limits import DEFAULT_SITE
from wastelens.client.transfers import download_bundle, upload_bundle
from wastelens.learning.datasets.fetching import fetch_photos
from wastelens.learning.environment import TRAINING_ENVIRONMENT
from wastelens.runtime.jobs.child import run_in_child
from wastelens.runtime.jobs.shift import Shift
from wastelens.runtime.settings import Settings
from wastelens.runtime.sites import SiteMirror
from wastelens.training.advice import notes_on
from wastelens.training.orders import Order, Workplace
from wastelens.v1.datasets_pb2 import GetDatasetRequest
from wastelens.v1.jobs_pb2 import JobProgress, JobResult
from wastelens.v1.storage_pb2 import Model
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.training_pb2 import OptimiseRequest, TrainRequest
from wastelens.vision.bundles import load_record


def do_job(
    settings: Settings, storage: StorageServiceStub, sites: SiteMirror, shift: Shift
) -> JobResult:
    request: TrainRequest | OptimiseRequest
    if shift.entry.kind == TrainRequest.DESCRIPTOR.name:
        request = TrainRequest.FromString(shift.entry.request)
        parent = request.parent_version
    else:
        request = OptimiseRequest.FromString(shift.entry.request)
        parent = request.model_version
    folder, site_id = shift.folder.resolve(), shift.entry.job.site_id

    def fetched(share: float) -> None:
        shift.report(JobProgress(stage="fetching photos", share_done=share))

    def bundle(version: str, own: Path, name: str) -> Path:
        return download_bundle(storage, version, folder / name) if version else own.resolve()

    question = GetDatasetRequest(version=request.dataset_version)
    dataset = storage.GetDataset(question, DEFAULT_TIMEOUT_SECONDS)
    fetch_photos(storage, dataset, folder / "photos", fetched)
    sites.refresh()
    site = sites.get_or_new(site_id or DEFAULT_SITE)
    place = Workplace(
        name=dataset.version,
        run=folder / "run",
        start=bundle(parent, settings.detector, "start"),
        classifier=bundle(
            site.classifier.version if site.classifier else "", settings.classifier, "classifier"
        ),
        cores=settings.cores,
    )
    shift.report(JobProgress(stage="starting"))
    given = {
        "order": Order.of(request).model_dump(mode="json"),
        "place": place.model_dump(mode="json"),
        "photos": str(folder / "photos"),
    }
    made = Path(run_in_child(shift, "wastelens.training.job_process", given, TRAINING_ENVIRONMENT))

    shift.report(JobProgress(stage="registering the model"))
    lineage = Model(site_id=site_id, parent_version=parent, dataset_version=dataset.version)
    version, record = upload_bundle(storage, made, lineage).version, load_record(made)
    return JobResult(version=version, scores=record.scores, notes=notes_on(record, site.rules))
