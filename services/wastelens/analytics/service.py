"""The analytics service, put together from its groups of calls."""

from collections.abc import Callable
from functools import partial

import grpc

from wastelens.analytics.alerts import board, duties, watch
from wastelens.analytics.alerts.causes import hazards
from wastelens.analytics.alerts.channels import channels_in
from wastelens.analytics.alerts.delivery import Delivery
from wastelens.analytics.counting import COUNTING
from wastelens.analytics.place_calls import PlaceCalls
from wastelens.analytics.places import Places
from wastelens.analytics.recording import record
from wastelens.analytics.report_calls import ReportCalls
from wastelens.analytics.reviews.improving import Improvement, Peers
from wastelens.analytics.reviews.queue import Queue
from wastelens.analytics.rule_book import RuleBook
from wastelens.analytics.tables import MIGRATIONS
from wastelens.client.errors import invalid
from wastelens.runtime.callers import ADMINS, READERS, SERVICES, caller
from wastelens.runtime.cores import Admission
from wastelens.runtime.database import Database
from wastelens.runtime.jobs.calls import JobCalls
from wastelens.runtime.jobs.ledger import Ledger
from wastelens.runtime.jobs.shift import Shift
from wastelens.runtime.jobs.worker import Worker
from wastelens.runtime.rpc import rpc
from wastelens.runtime.settings import Settings
from wastelens.runtime.sites import SiteMirror
from wastelens.v1 import alerts_pb2, analytics_pb2, reviews_pb2
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceServicer
from wastelens.v1.jobs_pb2 import Job, JobResult
from wastelens.v1.reviews_pb2 import ImproveRequest

_MAX_BATCH = 1000
# Fewer than the database's connections, so that recording always finds one.
_MAX_REPORTS = 12
_EXPIRY_SECONDS = 3600
_TITLES = {
    ImproveRequest.METHOD_TEACH: "teach",
    ImproveRequest.METHOD_FINE_TUNE: "fine-tune",
    ImproveRequest.METHOD_DATASET: "make a data set",
}


class AnalyticsService(ReportCalls, PlaceCalls, JobCalls, AnalyticsServiceServicer):
    def __init__(
        self,
        settings: Settings,
        peers: Peers,
        sites: SiteMirror,
        before_counting: Callable[[], object],
        one_off: bool,
    ) -> None:
        def work(shift: Shift) -> JobResult:
            improvement = Improvement(self.database, peers, sites, shift)
            return improvement.run(lambda job_id: ledger.get(job_id).job.state)

        self.database, ledger = Database(settings, MIGRATIONS), Ledger(settings, "analytics")
        super().__init__(ledger, Worker(settings, ledger, work, True, one_off))
        self._settings, self._storage, self._sites = settings, peers.storage, sites
        self._before_counting, self._one_off = before_counting, one_off
        self._reports, self._channels = Admission(_MAX_REPORTS), channels_in(settings)
        self._rule_book = RuleBook(self.database)
        self._board = board.Board(list(self._channels))
        self._queue = Queue(self.database, peers.storage, self._rules_of)

    def background_work(self) -> dict[str, tuple[Callable[[], object], float]]:
        """By name, with the pause between two runs."""
        seconds = self._settings.alert_seconds
        deliveries = {
            f"alerts by {name}": (Delivery(self.database, name, send, seconds / 3), min(1, seconds))
            for name, send in self._channels.items()
        }
        return {
            "counting again": (partial(self._catch_up, 1), 0.5),
            "looking for alerts": (self._look, seconds),
            **deliveries,
        }

    def _look(self) -> None:
        watch.look(self.database, self._board, self._settings, self._streams())
        if duties.claim(self.database, "expiry", _EXPIRY_SECONDS):
            self._queue.expire(self._settings.picture_days)

    @rpc(SERVICES)
    def RecordObservations(
        self, request: analytics_pb2.RecordObservationsRequest, context: grpc.ServicerContext
    ) -> analytics_pb2.RecordObservationsResponse:
        if len(request.observations) > _MAX_BATCH:
            raise invalid(
                f"expected up to {_MAX_BATCH} observations, got {len(request.observations)}"
            )
        # Of two with one key the first counts, as it would across two calls.
        by_key = {observation.key: observation for observation in reversed(request.observations)}
        # A heartbeat counts nothing, and its last tells the most.
        by_key |= {one.key: one for one in request.observations if one.heartbeat}
        if "" in by_key:
            raise invalid("an observation has no key")
        self._note_rules()
        given = list(reversed(by_key.values()))
        with self.database.writing(COUNTING) as connection:
            places = Places.of(connection, {(one.site_id, one.device_id) for one in given})
            new = record(self.database, connection, given, places)
            if any(one.decision.hazard for one in new):
                found = list(hazards(new, places, self._streams()))
                self._board.raise_all(connection, alerts_pb2.ALERT_KIND_HAZARD, found)
        return analytics_pb2.RecordObservationsResponse(new_count=len(new))

    @rpc(READERS)
    def ListAlerts(
        self, request: alerts_pb2.ListAlertsRequest, context: grpc.ServicerContext
    ) -> alerts_pb2.ListAlertsResponse:
        self._before_counting()
        with self.database.reading() as connection:
            return board.page(connection, request)

    @rpc(ADMINS)
    def AcknowledgeAlert(
        self, request: alerts_pb2.AcknowledgeAlertRequest, context: grpc.ServicerContext
    ) -> alerts_pb2.Alert:
        with self.database.writing(COUNTING) as connection:
            return board.acknowledge(connection, request.alert_id)

    @rpc(ADMINS)
    def ListReviews(
        self, request: reviews_pb2.ListReviewsRequest, context: grpc.ServicerContext
    ) -> reviews_pb2.ListReviewsResponse:
        self._before_counting()
        return self._queue.page(request)

    @rpc(ADMINS)
    def SubmitReview(
        self, request: reviews_pb2.SubmitReviewRequest, context: grpc.ServicerContext
    ) -> reviews_pb2.Review:
        return self._queue.submit(request)

    @rpc(ADMINS)
    def Improve(self, request: ImproveRequest, context: grpc.ServicerContext) -> Job:
        request.site_id = self._sites.get(caller().site(request.site_id)).site_id
        request.method = request.method or ImproveRequest.METHOD_TEACH
        if request.method not in _TITLES:
            raise invalid(f"method: expected teach, fine_tune or dataset, got {request.method}")
        if request.HasField("steps") and request.method != ImproveRequest.METHOD_FINE_TUNE:
            raise invalid("steps are for fine-tuning")
        title = f"{_TITLES[request.method]} from the reviews at {request.site_id}"
        return self.ledger.add(request, title, request.site_id)
