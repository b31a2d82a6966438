"""The routes for reports, places and alerts. The contracts describe their answers."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field

from wastelens.client import analytics
from wastelens.client.limits import LONG_TIMEOUT_SECONDS
from wastelens.gateway.queries import DayOrTime, Options, Page
from wastelens.gateway.uploads import read_body, read_json
from wastelens.gateway.upstream import RESPONSES, as_caller, relay, upstream
from wastelens.v1 import alerts_pb2, places_pb2

_SUFFIXES = {"csv": "csv", "geojson": "geojson", "fiware": "json"}

router = APIRouter(prefix="/v1", responses=RESPONSES)


class SiteQuery(Options):
    site_id: str = Field("", description="All sites by default")


class ReportQuery(SiteQuery):
    start: DayOrTime | None = Field(None, alias="from", description="A local day, or RFC 3339")
    end: DayOrTime | None = Field(None, alias="to", description="A day is included, a time not")
    district: str = ""
    device_id: str = ""
    breakdown: analytics.Breakdown = "category"
    group: analytics.Grouping | None = None
    period: analytics.Period | None = None
    measure: analytics.Measure = "count"
    uncorrected: bool = False
    format: analytics.ExportFormat | None = Field(None, description="A file in place of the JSON")


class PlacesQuery(SiteQuery, Page):
    with_devices: bool = False


class AlertsQuery(SiteQuery, Page):
    district: str = ""
    with_ended: bool = False


@router.get("/report")
async def report(request: Request, query: Annotated[ReportQuery, Query()]) -> Response:
    """Composition and contamination, by place and period: a wastelens.v1.Report."""
    options, service = dict(query), upstream(request).analytics
    if not (format := options.pop("format")):
        return await relay(request, service.GetReport, analytics.report_request(**options))
    message = analytics.export_request(format, **options)
    export = await service.ExportReport(message, **as_caller(request))
    parts = query.breakdown, query.group, query.period
    name = "-".join(filter(None, ("wastelens", *parts * (format == "csv"))))
    headers = {"Content-Disposition": f'attachment; filename="{name}.{_SUFFIXES[format]}"'}
    return Response(export.content, headers=headers, media_type=export.media_type)


@router.get("/places")
async def places(request: Request, query: Annotated[PlacesQuery, Query()]) -> Response:
    """Districts, time zones, locations and intended streams."""
    message = places_pb2.ListPlacesRequest(**dict(query))
    return await relay(request, upstream(request).analytics.ListPlaces, message)


@router.post("/places")
async def update_place(request: Request) -> Response:
    """The body is a wastelens.v1.Place in JSON, with the fields to change."""
    message = places_pb2.UpdatePlaceRequest(place=await read_json(request, places_pb2.Place))
    return await relay(request, upstream(request).analytics.UpdatePlace, message)


@router.post("/places/import")
async def import_places(request: Request) -> Response:
    """The body is a CSV file of sites and devices."""
    message = places_pb2.ImportPlacesRequest(content=await read_body(request))
    service = upstream(request).analytics
    return await relay(request, service.ImportPlaces, message, LONG_TIMEOUT_SECONDS)


@router.get("/masses")
async def masses(request: Request, query: Annotated[SiteQuery, Query()]) -> Response:
    """What one item of each kind is taken to weigh."""
    message = places_pb2.ListUnitMassesRequest(**dict(query))
    return await relay(request, upstream(request).analytics.ListUnitMasses, message)


@router.post("/masses")
async def update_masses(request: Request) -> Response:
    """The body is a wastelens.v1.UpdateUnitMassesRequest in JSON."""
    message = await read_json(request, places_pb2.UpdateUnitMassesRequest)
    service = upstream(request).analytics
    return await relay(request, service.UpdateUnitMasses, message, LONG_TIMEOUT_SECONDS)


@router.post("/masses/samples")
async def weighed_samples(request: Request, query: Annotated[SiteQuery, Query()]) -> Response:
    """The body is a CSV file of weighed samples."""
    message = places_pb2.UpdateUnitMassesRequest(samples=await read_body(request), **dict(query))
    return await relay(request, upstream(request).analytics.UpdateUnitMasses, message)


@router.get("/alerts")
async def alerts(request: Request, query: Annotated[AlertsQuery, Query()]) -> Response:
    """Newest first."""
    message = alerts_pb2.ListAlertsRequest(**dict(query))
    return await relay(request, upstream(request).analytics.ListAlerts, message)


@router.post("/alerts/{alert_id}/acknowledge")
async def acknowledge(request: Request, alert_id: Annotated[int, Path(ge=1, le=2**62)]) -> Response:
    message = alerts_pb2.AcknowledgeAlertRequest(alert_id=alert_id)
    return await relay(request, upstream(request).analytics.AcknowledgeAlert, message)
