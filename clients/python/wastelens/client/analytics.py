"""The blocking client's calls for reports, places, alerts and reviews."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Any, Literal, TypedDict, Unpack

from wastelens.client import paging, requests
from wastelens.client.errors import translated
from wastelens.client.limits import LONG_TIMEOUT_SECONDS
from wastelens.client.plain import from_plain
from wastelens.client.storage import StorageCalls
from wastelens.v1 import alerts_pb2, places_pb2, reports_pb2, reviews_pb2
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.jobs_pb2 import Job
from wastelens.v1.places_pb2 import Place, UnitMass, UnitMasses, UpdateUnitMassesRequest

Breakdown = Literal["category", "grade", "stream", "none"]
Grouping = Literal["district", "site", "device"]
Period = Literal["hour", "day", "week", "month"]
Measure = Literal["count", "mass"]
ExportFormat = Literal["csv", "geojson", "fiware"]


class ReportOptions(TypedDict, total=False):
    # A date is a day in each site's time zone, and is included. A time as the end is not.
    start: date | datetime | None
    end: date | datetime | None
    site_id: str
    district: str
    device_id: str
    breakdown: Breakdown | None
    group: Grouping | None
    period: Period | None
    measure: Measure | None
    uncorrected: bool


def report_request(**options: Unpack[ReportOptions]) -> reports_pb2.GetReportRequest:
    fields: dict[str, Any] = dict(options)
    ends = {name: fields.pop(name, None) for name in ("start", "end")}
    request = from_plain(reports_pb2.GetReportRequest, fields)
    for (name, value), day in zip(ends.items(), ("first_day", "last_day"), strict=True):
        if isinstance(value, datetime):
            getattr(request, f"{name}_time").FromDatetime(requests.with_zone(name, value))
        elif value:
            setattr(request, day, str(value))
    return request


def export_request(
    format: ExportFormat, **options: Unpack[ReportOptions]
) -> reports_pb2.ExportReportRequest:
    request = from_plain(reports_pb2.ExportReportRequest, {"format": format})
    request.report.CopyFrom(report_request(**options))
    return request


class AnalyticsCalls(StorageCalls):
    _analytics: AnalyticsServiceStub

    def _slowly(self, method: Any, request: object) -> Any:
        """For calls that may first count a site's past again."""
        with translated(self._address):
            return method(request, max(self._timeout, LONG_TIMEOUT_SECONDS))

    def report(self, **options: Unpack[ReportOptions]) -> reports_pb2.Report:
        return self._call(self._analytics.GetReport, report_request(**options))

    def export_report(
        self, format: ExportFormat = "csv", **options: Unpack[ReportOptions]
    ) -> reports_pb2.ExportReportResponse:
        return self._call(self._analytics.ExportReport, export_request(format, **options))

    def update_place(self, site_id: str, device_id: str = "", **changes: Any) -> Place:
        """`changes` are fields of a Place, such as `time_zone` or `intended_stream`."""
        place = Place(site_id=site_id, device_id=device_id, **changes)
        return self._call(self._analytics.UpdatePlace, places_pb2.UpdatePlaceRequest(place=place))

    def import_places(self, csv: bytes) -> list[Place]:
        request = places_pb2.ImportPlacesRequest(content=csv)
        return list(self._slowly(self._analytics.ImportPlaces, request).places)

    def places(self, site_id: str = "", with_devices: bool = True) -> list[Place]:
        request = places_pb2.ListPlacesRequest(site_id=site_id, with_devices=with_devices)
        return [p for page in self._pages(self._analytics.ListPlaces, request) for p in page.places]

    def unit_masses(self, site_id: str = "") -> UnitMasses:
        request = places_pb2.ListUnitMassesRequest(site_id=site_id)
        return self._call(self._analytics.ListUnitMasses, request)

    def set_unit_mass(self, kind: str, grams: float, site_id: str = "") -> UnitMasses:
        """`kind` is like "glass" or "glass/bottle". 0 grams take an earlier change back."""
        category, _, grade = kind.partition("/")
        return self._change_masses(
            site_id, mass=UnitMass(category=category, grade=grade, grams=grams)
        )

    def calibrate_from_samples(self, csv: bytes, site_id: str = "") -> UnitMasses:
        return self._change_masses(site_id, samples=csv)

    def calibrate_from_scales(self, site_id: str = "", days: int = 30) -> UnitMasses:
        return self._change_masses(site_id, scale_days=days)

    def _change_masses(self, site_id: str, **change: Any) -> UnitMasses:
        request = UpdateUnitMassesRequest(site_id=site_id, **change)
        masses: UnitMasses = self._slowly(self._analytics.UpdateUnitMasses, request)
        return masses

    def alerts(self, site_id: str = "", with_ended: bool = False) -> list[alerts_pb2.Alert]:
        request = alerts_pb2.ListAlertsRequest(
            site_id=site_id, with_ended=with_ended, page_size=1000
        )
        return [a for page in self._pages(self._analytics.ListAlerts, request) for a in page.alerts]

    def acknowledge_alert(self, alert_id: int) -> alerts_pb2.Alert:
        request = alerts_pb2.AcknowledgeAlertRequest(alert_id=alert_id)
        return self._call(self._analytics.AcknowledgeAlert, request)

    def reviews(
        self, reason: Literal["audit", "unsure", "all"] = "audit", site_id: str = ""
    ) -> Iterator[reviews_pb2.Review]:
        """The pictures that wait for review, in a random order."""
        fields = {"reason": reason, "site_id": site_id, "page_size": 100}
        request = from_plain(reviews_pb2.ListReviewsRequest, fields)
        with translated(self._address):
            for page in paging.pages(self._analytics.ListReviews, request, self._timeout):
                yield from page.reviews

    def submit_review(
        self, observation_key: str, labels: Iterable[reviews_pb2.ReviewLabel]
    ) -> reviews_pb2.Review:
        request = reviews_pb2.SubmitReviewRequest(observation_key=observation_key, labels=labels)
        return self._call(self._analytics.SubmitReview, request)

    def improve(
        self,
        site_id: str = "",
        method: Literal["teach", "fine_tune", "dataset"] = "teach",
        steps: int | None = None,
    ) -> Job:
        """Queue a job that makes a model from a site's reviews, and judges it."""
        fields = {"site_id": site_id, "method": method, "steps": steps}
        return self._call(self._analytics.Improve, from_plain(reviews_pb2.ImproveRequest, fields))
