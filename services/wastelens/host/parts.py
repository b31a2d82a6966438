"""Adding each gRPC service to a process. Each gives the check of its readiness.

A service is imported only where it runs: a one-off `detect` should not wait for SQLAlchemy.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from wastelens.client.errors import unavailable
from wastelens.host.process import ModelCopies, Process, RulesOnly
from wastelens.runtime.background import Repeating
from wastelens.runtime.cores import Admission
from wastelens.runtime.server import DRAIN_SECONDS, Check
from wastelens.runtime.shelf import Shelf
from wastelens.v1 import (
    analytics_pb2_grpc,
    augmentation_pb2_grpc,
    classification_pb2_grpc,
    detection_pb2_grpc,
    evaluation_pb2_grpc,
    storage_pb2_grpc,
    training_pb2_grpc,
)

if TYPE_CHECKING:
    from wastelens.detection.outbox import Outbox
    from wastelens.runtime.database import Database
    from wastelens.runtime.jobs.calls import JobCalls

# Under load, waiting a little makes one write of many answers.
_GATHER_SECONDS = 0.25
_SWEEP_SECONDS = 600
_DAY_SECONDS = 86_400


def _once_synced(process: Process, *checks: Check) -> Check:
    def check_all() -> None:
        if not (process.sites.is_whole() and process.gate.knows_keys()):
            raise unavailable("it has not yet got the sites and keys from storage")
        for check in checks:
            check()

    return check_all


def _opened(process: Process, database: "Database") -> Check:
    """A PostgreSQL may come up later. A SQLite file that does not open never will."""
    if process.one_off or not database.is_postgresql:
        database.check()
    return database.check


def _add_outbox(process: Process) -> "Outbox":
    from wastelens.detection.outbox import Outbox
    from wastelens.detection.picture_spool import PictureSpool

    settings, folder = process.settings, process.settings.data_dir / "replica"
    pictures = PictureSpool(folder / "pictures", settings.picture_days, process.storage)
    analytics = analytics_pb2_grpc.AnalyticsServiceStub(process.channel("analytics"))
    limit = round(settings.outbox_megabytes * 2**20)
    outbox = Outbox(folder / "outbox.sqlite", limit, analytics, pictures)
    process.stack.callback(outbox.close)
    process.repeat("storing pictures", pictures.deliver, _GATHER_SECONDS, finally_too=True)
    delivery = process.repeat("analytics", outbox.deliver, _GATHER_SECONDS, finally_too=True)
    process.before_counting = delivery.once
    return outbox


def add_detection(process: Process) -> Check:
    from wastelens.detection.models import ServingDetector
    from wastelens.detection.recording import Recorder
    from wastelens.detection.review import Keeping
    from wastelens.detection.second_opinion import SecondOpinion
    from wastelens.detection.service import DetectionService

    settings, sites = process.settings, process.sites
    load = partial(ServingDetector, load=process.load_network, load_fast=process.load_fast_network)
    detectors = Shelf("detector", settings.detector, load, sites)
    outbox = None if process.one_off else _add_outbox(process)
    classification = process.channel("classification")
    service = DetectionService(
        detectors,
        sites,
        SecondOpinion(classification_pb2_grpc.ClassificationServiceStub(classification)),
        Recorder(outbox, Keeping(settings.keep_pictures, settings.audit_share), process.cores),
        process.cores,
        settings.max_waiting_calls,
    )
    detection_pb2_grpc.add_DetectionServiceServicer_to_server(service, process.server.grpc)
    if not settings.detection_address:
        process.detect = process.server.shortcut(service.Detect)
    process.drains.append(partial(service.drain, DRAIN_SECONDS))
    return _once_synced(process, *([outbox.check] if outbox else []), detectors.check)


def add_classification(process: Process) -> Check:
    from wastelens.classification.models import Models, ServingEnsemble
    from wastelens.classification.service import ClassificationService
    from wastelens.classification.teacher import Teacher

    settings, sites, cores = process.settings, process.sites, process.cores
    load = partial(ServingEnsemble, load=process.load_network)
    ensembles = Shelf("classifier", settings.classifier, load, sites)
    models = Models(ensembles, sites, cores)
    detection = detection_pb2_grpc.DetectionServiceStub(process.channel("detection"))
    teacher = Teacher(models, sites, detection, process.storage, cores)
    admission = Admission(settings.max_waiting_calls)
    service = ClassificationService(models, teacher, sites, cores, admission)
    classification_pb2_grpc.add_ClassificationServiceServicer_to_server(
        service, process.server.grpc
    )
    return _once_synced(process, ensembles.check)


def add_storage(process: Process) -> Check:
    from wastelens.storage.service import StorageService

    settings = process.settings
    evaluation = evaluation_pb2_grpc.EvaluationServiceStub(process.channel("evaluation"))
    service = StorageService(settings, process.try_to_refresh, evaluation)
    process.stack.callback(service.close)
    storage_pb2_grpc.add_StorageServiceServicer_to_server(service, process.server.grpc)
    if not settings.s3_url:
        ModelCopies(process.sites)
    pause = min(_SWEEP_SECONDS, settings.picture_days * _DAY_SECONDS / 10)
    sweeper: Repeating = process.repeat(
        "deleting expired pictures", lambda: service.sweep(sweeper.stopping.is_set), pause
    )
    # It is no part of readiness: keys must reach the replicas while the object store is down.
    process.repeat("object store", service.contents.store.check, 5)
    return _opened(process, service.database)


def add_analytics(process: Process) -> Check:
    from wastelens.analytics.reviews.improving import Peers
    from wastelens.analytics.service import AnalyticsService

    peers = Peers(
        process.storage,
        classification_pb2_grpc.ClassificationServiceStub(process.channel("classification")),
        training_pb2_grpc.TrainingServiceStub(process.channel("training")),
        evaluation_pb2_grpc.EvaluationServiceStub(process.channel("evaluation")),
    )
    service = AnalyticsService(
        process.settings, peers, process.sites, lambda: process.before_counting(), process.one_off
    )
    process.stack.callback(service.database.close)
    analytics_pb2_grpc.add_AnalyticsServiceServicer_to_server(service, process.server.grpc)
    process.sites.followers.append(RulesOnly())
    for name, (work, pause_seconds) in service.background_work().items():
        process.repeat(name, work, pause_seconds)
    _with_jobs(process, service)
    return _opened(process, service.database)


def add_evaluation(process: Process) -> Check:
    from wastelens.evaluation.service import EvaluationService
    from wastelens.host.stand import open_stand

    settings, storage = process.settings, process.storage
    service = EvaluationService(
        storage, partial(open_stand, settings, storage), settings.rules, settings.cores
    )
    evaluation_pb2_grpc.add_EvaluationServiceServicer_to_server(service, process.server.grpc)
    return lambda: None  # it loads nothing until it is called


def _with_jobs(process: Process, service: "JobCalls") -> Check:
    process.stack.callback(service.ledger.database.close)
    process.stack.callback(service.worker.close)
    process.drains.append(service.worker.close)
    process.repeat(f"{service.ledger.queue} jobs", service.worker.tend, 1)
    return _opened(process, service.ledger.database)


def add_training(process: Process) -> Check:
    from wastelens.training.service import TrainingService

    service = TrainingService(process.settings, process.storage, process.sites, process.one_off)
    training_pb2_grpc.add_TrainingServiceServicer_to_server(service, process.server.grpc)
    return _with_jobs(process, service)


def add_augmentation(process: Process) -> Check:
    from wastelens.augmentation.service import AugmentationService

    service = AugmentationService(process.settings, process.storage, process.sites, process.one_off)
    augmentation_pb2_grpc.add_AugmentationServiceServicer_to_server(service, process.server.grpc)
    return _with_jobs(process, service)


PARTS: dict[str, Callable[[Process], Check]] = {
    "detection": add_detection,
    "classification": add_classification,
    "storage": add_storage,
    "analytics": add_analytics,
    "evaluation": add_evaluation,
    "training": add_training,
    "augmentation": add_augmentation,
}
