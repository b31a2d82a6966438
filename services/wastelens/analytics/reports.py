"""From a request to a report."""

from sqlalchemy import Connection

from wastelens.analytics import slicing
from wastelens.analytics.figures import Figures
from wastelens.analytics.presence import Presence
from wastelens.analytics.slicing import Slicing, Streams
from wastelens.client.errors import invalid
from wastelens.v1 import reports_pb2 as messages

_FEW_REPORTING = 0.9


def make_report(
    connection: Connection, request: messages.GetReportRequest, streams: Streams
) -> messages.Report:
    for field in request.DESCRIPTOR.fields:
        if field.enum_type and getattr(request, field.name) not in field.enum_type.values_by_number:
            raise invalid(f"{field.name}: no such value as {getattr(request, field.name)}")
    figures = Figures(connection, request)
    layout, tally = figures.layout, figures.tally
    report = messages.Report(
        measure=request.measure or messages.MEASURE_COUNT,
        time_zones=figures.zones,
        notes=figures.notes(request),
    )
    totals = figures.pictures, figures.by_row("item_count"), figures.by_row("milligrams")
    columns = (one.tolist() for one in (layout.group, layout.key, figures.audit_counts, *totals))
    for group, key, audited, pictures, items, milligrams in zip(*columns, strict=True):
        report.rows.add(
            **dict(zip(("district", "site_id", "device_id"), tally.groups[group], strict=False)),
            period=layout.label(key),
            picture_count=round(pictures),
            item_count=round(items),
            estimated_grams=milligrams / 1000,
            audit_count=audited,
        )
    if tally.kinds:
        _add_contamination(report, figures, slicing.by_fate(streams))
        if not figures.is_brief:
            kinds = tally.kinds + (figures.audits.kinds if figures.audits else [])
            _add_slices(report, figures, slicing.by_breakdown(request.breakdown, kinds))
            for row, models in figures.new_models().items() if request.period else ():
                report.rows[row].new_model_versions.extend(models)
    if not request.group:
        _add_presence(report, figures, Presence(connection, figures.selection, figures.zone))
    return report


def _add_slices(report: messages.Report, figures: Figures, cuts: Slicing) -> None:
    shares = figures.shares(cuts)
    items, masses = (figures.by_slice(name, cuts).tolist() for name in ("item_count", "milligrams"))
    for number, row in enumerate(report.rows):
        corrected, counted = shares.corrected[number], shares.counted[number]
        sizes = [one[0] for one in corrected] if corrected else counted
        *sure, unsure = range(len(cuts.names))
        for place in (*sorted(sure, key=lambda place: -sizes[place]), unsure):
            if row.item_count and (items[number][place] or sizes[place] > 0):
                one = row.slices.add(
                    name=cuts.names[place],
                    unsure=place == unsure,
                    item_count=round(items[number][place]),
                    estimated_grams=masses[number][place] / 1000,
                )
                one.share.counted = counted[place]
                if place != unsure:
                    shares.fill(one.share, number, place)


def _add_contamination(report: messages.Report, figures: Figures, cuts: Slicing) -> None:
    shares = figures.shares(cuts)
    items, masses = (
        figures.by_slice(name, cuts)[:, slicing.LOST].tolist()
        for name in ("item_count", "milligrams")
    )
    for number, row in enumerate(report.rows):
        if shares.counted[number][slicing.CONTAMINATION] >= 0:
            shares.fill(wrong := row.contamination, number, slicing.CONTAMINATION)
            row.purity.counted = 1 - wrong.counted
            if wrong.HasField("corrected"):
                right = row.purity
                right.corrected, right.low, right.high = (
                    1 - wrong.corrected,
                    1 - wrong.high,
                    1 - wrong.low,
                )
        if shares.counted[number][slicing.RECYCLABLES_LOST] >= 0 and not figures.is_brief:
            shares.fill(row.recyclables_lost, number, slicing.RECYCLABLES_LOST)
            row.lost_item_count, row.lost_estimated_grams = (
                round(items[number]),
                masses[number] / 1000,
            )


def _add_presence(report: messages.Report, figures: Figures, presence: Presence) -> None:
    for row, key in zip(report.rows, figures.layout.key.tolist(), strict=True):
        if (share := presence.share(*figures.layout.days(key))) is not None:
            row.reporting_share = share
    overall = presence.share(presence.first, presence.last)
    if overall is not None and overall < _FEW_REPORTING and presence.first < presence.last:
        report.notes.append(
            f"Devices reported on {overall:.0%} of their days, so the totals may be too low."
        )
