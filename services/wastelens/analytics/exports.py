"""Reports in the forms that other programs take."""

import itertools
import json
from collections.abc import Iterator
from datetime import UTC
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, select

from wastelens.analytics.device_status import status
from wastelens.analytics.places import Places
from wastelens.analytics.selection import Selection
from wastelens.analytics.spreadsheets import write_rows
from wastelens.analytics.tables import places
from wastelens.v1.reports_pb2 import MEASURE_MASS, ExportReportResponse, Report, ReportRow, Share

_SHARE_PARTS = ("counted", "corrected", "low", "high")
_RATIOS = ("contamination", "recyclables_lost")
# From the shipped rules' streams to the data model's own list.
_FIWARE_KINDS = {
    "organic": ("kitchen", "bio", "food", "compost"),
    "glass": ("altglas",),
    "paper": ("papier",),
    "hazardous": ("sammelstelle",),
    "plastic": (),
    "metal": (),
    "batteries": (),
    "electronics": (),
}


def _parts(share: Share | None) -> list[float | None]:
    if share is None:
        return [None] * len(_SHARE_PARTS)
    numbers = [round(getattr(share, name), 5) for name in _SHARE_PARTS]
    return [*numbers] if share.HasField("corrected") else [numbers[0], None, None, None]


def _totals(row: ReportRow) -> dict[str, object]:
    totals: dict[str, object] = {"audit_count": row.audit_count}
    for name in _RATIOS:
        parts = _parts(getattr(row, name) if row.HasField(name) else None)  # type: ignore[arg-type]
        totals |= {f"{name}_{part}": v for part, v in zip(_SHARE_PARTS, parts, strict=True)}
    reporting = round(row.reporting_share, 4) if row.HasField("reporting_share") else None
    return totals | {"reporting_share": reporting}


def as_csv(report: Report) -> ExportReportResponse:
    measure = "mass" if report.measure == MEASURE_MASS else "count"
    titles = ["period", "district", "site", "device", "slice", "items", "estimated_kg", "share_of"]
    titles += [*(f"share_{part}" for part in _SHARE_PARTS), *_totals(ReportRow())]

    def lines(row: ReportRow) -> Iterator[list[object]]:
        place, totals = (
            [row.period, row.district, row.site_id, row.device_id],
            _totals(row).values(),
        )
        for one in row.slices:
            amounts = [one.name or "(unsure)", one.item_count, one.estimated_grams / 1000, measure]
            yield [*place, *amounts, *_parts(one.share), *totals]
        if not row.slices:
            amounts = ["", row.item_count, row.estimated_grams / 1000, measure]
            yield [*place, *amounts, *_parts(None), *totals]

    # A column, since lines of their own would trip other programs.
    notes = itertools.chain([" ".join(report.notes)], itertools.repeat(""))
    every = (line for row in report.rows for line in lines(row))
    content = write_rows([*titles, "notes"], ([*line, next(notes)] for line in every))
    return ExportReportResponse(content=content, media_type="text/csv", notes=report.notes)


def _point(latitude: float | None, longitude: float | None) -> dict[str, object] | None:
    return None if latitude is None else {"type": "Point", "coordinates": [longitude, latitude]}


def _site_centres(connection: Connection) -> dict[str, tuple[float, float]]:
    """For a site with no location of its own, its first device's."""
    located = select(places.c.site_id, places.c.latitude, places.c.longitude)
    located = located.where(places.c.latitude.is_not(None)).order_by(places.c.device_id.desc())
    return {site_id: (north, east) for site_id, north, east in connection.execute(located)}


def as_geojson(connection: Connection, report: Report) -> ExportReportResponse:
    by_device = any(row.device_id for row in report.rows)
    known = Places(connection, *([] if by_device else [places.c.device_id == ""]))
    centres, features = _site_centres(connection), []
    for row in report.rows:
        place = known.get(row.site_id, row.device_id)
        geometry = _point(place.latitude, place.longitude)
        properties = {
            "site_id": row.site_id,
            "device_id": row.device_id,
            "name": place.name,
            "district": row.district,
            "period": row.period,
            "item_count": row.item_count,
            "estimated_kg": row.estimated_grams / 1000,
            **_totals(row),
        }
        for one in row.slices:
            counted, corrected, *_ = _parts(one.share)
            properties[f"share_{one.name or '(unsure)'}"] = (
                counted if corrected is None else corrected
            )
        geometry = geometry or _point(*centres.get(row.site_id, (None, None)))
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    notes = list(report.notes)
    if unplaced := sum(feature["geometry"] is None for feature in features):
        notes.append(f"{unplaced} features have no location: see `wastelens site import`.")
    collection = {"type": "FeatureCollection", "notes": notes, "features": features}
    return _json(collection, "application/geo+json", notes)


def _entity(row: Any) -> dict[str, object]:
    stream = row.intended_stream
    kind = next((k for k, streams in _FIWARE_KINDS.items() if stream in (k, *streams)), "other")
    seen_at = row.last_seen_at.replace(tzinfo=UTC).isoformat(timespec="seconds")
    entity = {
        "id": f"urn:ngsi-ld:WasteContainer:{row.site_id}:{quote(row.device_id, safe='')}",
        "type": "WasteContainer",
        "location": _point(row.latitude, row.longitude),
        "binId": row.device_id,
        "isleId": row.site_id,
        "areaServed": row.district or None,
        "storedWasteKind": kind if stream else None,
        "description": f"for the stream {stream}" if stream else None,
        "fillingLevel": None if row.fill_percent is None else round(row.fill_percent / 100, 4),
        "cargoWeight": None if row.weight_grams is None else max(0, round(row.weight_grams) / 1000),
        "timeInstant": seen_at.replace("+00:00", "Z"),
    }
    return {name: value for name, value in entity.items() if value is not None}


def as_fiware(connection: Connection, selection: Selection) -> ExportReportResponse:
    listing = select(status).where(*selection.among(status.c))
    rows = connection.execute(listing.order_by("site_id", "device_id"))
    bins = [row for row in rows if not (row.is_belt or row.retired)]
    entities = [_entity(row) for row in bins if row.latitude is not None]
    unplaced = len(bins) - len(entities)
    notes = [f"{unplaced} bins are left out, since they have no location."] * bool(unplaced)
    return _json(entities, "application/json", notes)


def _json(value: object, media_type: str, notes: list[str]) -> ExportReportResponse:
    content = json.dumps(value, ensure_ascii=False).encode() + b"\n"
    return ExportReportResponse(content=content, media_type=media_type, notes=notes)
