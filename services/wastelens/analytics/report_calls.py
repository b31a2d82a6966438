"""The RPCs that count."""

from datetime import UTC, datetime

import grpc

from wastelens.analytics import exports
from wastelens.analytics.calls import Calls
from wastelens.analytics.device_status import status_page
from wastelens.analytics.reports import make_report
from wastelens.analytics.selection import Selection
from wastelens.analytics.tally import Tallier
from wastelens.client.errors import invalid
from wastelens.client.plain import to_plain
from wastelens.runtime.callers import READERS
from wastelens.runtime.cores import Admission
from wastelens.runtime.rpc import rpc
from wastelens.v1 import analytics_pb2, reports_pb2


class ReportCalls(Calls):
    _reports: Admission

    @rpc(READERS)
    def GetComposition(
        self, request: analytics_pb2.GetCompositionRequest, context: grpc.ServicerContext
    ) -> analytics_pb2.Composition:
        selection = Selection.of(request)
        with self._counts() as (connection, _):
            tally = Tallier(connection, selection).tally()
        pictures = tally.sums["picture_count"].sum()
        composition = analytics_pb2.Composition(picture_count=pictures)
        for number, count in zip(
            tally.kind.tolist(), tally.sums["item_count"].tolist(), strict=True
        ):
            kind = tally.kinds[number]
            composition.item_count += count
            composition.streams[kind.stream] += count
            if kind.unsure:
                composition.unsure_count += count
            else:
                composition.categories[kind.category] += count
        for counts in (composition.streams, composition.categories):
            for name in [name for name in counts if not counts[name]]:
                del counts[name]
        return composition

    @rpc(READERS)
    def ListDeviceStatus(
        self, request: analytics_pb2.ListDeviceStatusRequest, context: grpc.ServicerContext
    ) -> analytics_pb2.ListDeviceStatusResponse:
        self._before_counting()
        with self.database.reading() as connection:
            return status_page(connection, request)

    @rpc(READERS)
    def GetReport(
        self, request: reports_pb2.GetReportRequest, context: grpc.ServicerContext
    ) -> reports_pb2.Report:
        with self._reports.place(), self._counts() as (connection, notes):
            report = make_report(connection, request, self._streams())
        report.notes.extend(notes)
        return report

    @rpc(READERS)
    def ExportReport(
        self, request: reports_pb2.ExportReportRequest, context: grpc.ServicerContext
    ) -> reports_pb2.ExportReportResponse:
        if request.format not in reports_pb2.ExportFormat.values():
            raise invalid(f"format: expected csv, geojson or fiware, got {request.format}")
        if request.format == reports_pb2.EXPORT_FORMAT_FIWARE:
            with self._counts() as (connection, _):
                return exports.as_fiware(connection, Selection.of(request.report))
        if request.format != reports_pb2.EXPORT_FORMAT_GEOJSON:
            return exports.as_csv(self._with_range(request.report, context))
        if request.report.group == reports_pb2.GROUPING_DISTRICT:
            raise invalid("GeoJSON has points, so group it by site or by device")
        request.report.group = request.report.group or reports_pb2.GROUPING_SITE
        report = self._with_range(request.report, context)
        with self.database.reading() as connection:
            return exports.as_geojson(connection, report)

    def _with_range(
        self, request: reports_pb2.GetReportRequest, context: grpc.ServicerContext
    ) -> reports_pb2.Report:
        """A file is read without the question that it answers."""
        report, asked = self.GetReport(request, context), to_plain(request)
        since = asked["first_day"] or asked["start_time"] or "the start"
        until = asked["last_day"] or asked["end_time"] or datetime.now(UTC).date()
        where = ", ".join(filter(None, (request.district, request.site_id, request.device_id)))
        report.notes.insert(0, f"From {since} to {until}, at {where or 'all sites of the key'}.")
        return report
