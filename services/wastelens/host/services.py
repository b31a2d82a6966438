"""The gRPC services of one process, wired to each other and to those elsewhere.

Each service is imported only where it runs: a one-off `detect` should not wait for SQLAlchemy.
"""

import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

import grpc

from wastelens.client.channels import BASE_OPTIONS
from wastelens.runtime.cores import Admission, Cores
from wastelens.runtime.server import GrpcServer
from wastelens.runtime.settings import Settings
from wastelens.runtime.sites import SiteMirror
from wastelens.v1 import (
    analytics_pb2_grpc,
    classification_pb2_grpc,
    detection_pb2_grpc,
    storage_pb2_grpc,
)
from wastelens.vision.bundles import ClassifierRecord, DetectorRecord, load_bundle
from wastelens.vision.rules import load_rule_set

if TYPE_CHECKING:
    from wastelens.detection.outbox import Outbox

GRPC_SERVICES = ("detection", "classification", "storage", "analytics")
# Threads for the calls that waiting Detect and Classify calls must never crowd out.
_SPARE_THREADS = 64


class Services:
    """Runs from entering to leaving a `with` block.

    With `one_off`, answers are not recorded and nothing runs in the background. With
    `force_rules`, the settings' rules replace those that sites have chosen.
    """

    def __init__(
        self,
        settings: Settings,
        names: Collection[str],
        one_off: bool = False,
        force_rules: bool = False,
    ) -> None:
        self._force_rules = force_rules
        self._settings, self._names, self._one_off = settings, names, one_off
        self._outbox: Outbox | None = None

    def __enter__(self) -> Self:
        settings = self._settings
        rules = load_rule_set(settings.rules)
        with ExitStack() as self._stack:
            max_calls = 2 * settings.max_waiting_calls + _SPARE_THREADS
            self.server = GrpcServer(settings.host, settings.grpc_port, max_calls)
            self._cores = Cores(settings.cores)
            self._stack.callback(self._cores.close)
            self._storage = storage_pb2_grpc.StorageServiceStub(
                self._channel(settings.storage_address)
            )
            # Apart, so that a command run on a replica's folder cannot replace its copy.
            copy = "remote-sites.binpb" if settings.storage_address else "sites.binpb"
            self._sites = SiteMirror(
                settings.data_dir / "replica" / copy, rules, self._storage, self._force_rules
            )
            adders = {
                "detection": self._add_detection,
                "classification": self._add_classification,
                "storage": self._add_storage,
                "analytics": self._add_analytics,
            }
            running = [name for name in GRPC_SERVICES if name in self._names]
            for name in running:
                adders[name]()
            self.server.start([f"wastelens.v1.{name.title()}Service" for name in running])
            self._stack.callback(self.server.stop)
            if "storage" in running:
                self._sites.refresh()
            if not self._one_off and {"detection", "classification"} & set(running):
                self._in_background(self._sites.follow, self._sites.stop)
            if self._outbox:
                self._in_background(self._outbox.keep_delivering, self._outbox.stop)
            self._stack.callback(self.server.stop_taking_work)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _channel(self, address: str | None) -> grpc.Channel:
        channel = grpc.insecure_channel(address or self.server.address, BASE_OPTIONS)
        return self._stack.enter_context(channel)

    def _in_background(self, work: Callable[[], None], stop: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(stop)

    def _add_detection(self) -> None:
        from wastelens.detection.outbox import Outbox
        from wastelens.detection.second_opinion import SecondOpinion
        from wastelens.detection.service import DetectionService

        settings = self._settings
        if not self._one_off:
            analytics = analytics_pb2_grpc.AnalyticsServiceStub(
                self._channel(settings.analytics_address)
            )
            self._outbox = Outbox(settings.data_dir / "replica" / "outbox.sqlite", analytics)
            self._stack.callback(self._outbox.close)
        channel = self._channel(settings.classification_address)
        service = DetectionService(
            load_bundle(settings.detector, DetectorRecord),
            self._sites,
            SecondOpinion(classification_pb2_grpc.ClassificationServiceStub(channel)),
            self._outbox,
            self._cores,
            Admission(settings.max_waiting_calls),
        )
        detection_pb2_grpc.add_DetectionServiceServicer_to_server(service, self.server.grpc)

    def _add_classification(self) -> None:
        from wastelens.classification.service import ClassificationService
        from wastelens.classification.teacher import Teacher
        from wastelens.vision.anchors import Anchors
        from wastelens.vision.ensemble import Ensemble

        settings, sites, cores = self._settings, self._sites, self._cores
        ensemble = Ensemble(load_bundle(settings.classifier, ClassifierRecord))
        detection = detection_pb2_grpc.DetectionServiceStub(
            self._channel(settings.detection_address)
        )
        anchors = Anchors.load(settings.classifier)
        teacher = Teacher(ensemble, anchors, sites, detection, self._storage, cores)
        admission = Admission(settings.max_waiting_calls)
        service = ClassificationService(ensemble, teacher, sites, cores, admission)
        classification_pb2_grpc.add_ClassificationServiceServicer_to_server(
            service, self.server.grpc
        )

    def _add_storage(self) -> None:
        from wastelens.storage.service import StorageService

        service = StorageService(self._settings.data_dir, self._sites.refresh)
        self._stack.callback(service.engine.dispose)
        storage_pb2_grpc.add_StorageServiceServicer_to_server(service, self.server.grpc)

    def _add_analytics(self) -> None:
        from wastelens.analytics.service import AnalyticsService

        service = AnalyticsService(
            self._settings.data_dir, lambda: self._outbox and self._outbox.deliver()
        )
        self._stack.callback(service.engine.dispose)
        analytics_pb2_grpc.add_AnalyticsServiceServicer_to_server(service, self.server.grpc)
