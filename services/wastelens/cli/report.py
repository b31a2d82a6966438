"""wastelens report"""

import sys
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.tables import print_json, print_line, print_table

if TYPE_CHECKING:
    from wastelens.v1.reports_pb2 import Report, ReportRow, Share

SERVICES = ["storage", "analytics"]
_SUFFIXES = {".csv": "csv", ".geojson": "geojson"}


def _day_or_time(text: str) -> date | datetime:
    try:
        return date.fromisoformat(text) if len(text) <= len("2027-01-31") else options.time(text)
    except ValueError:
        raise ValueError(f"expected 2027-01-31 or 2027-01-31T08:00Z, got {text!r}") from None


@click.command()
@click.option("--from", "start", type=_day_or_time, metavar="DAY|TIME", help="Like 2027-01-31.")
@click.option("--to", "end", type=_day_or_time, metavar="DAY|TIME", help="A day is included.")
@click.option("--site", "site_id", default="", metavar="ID", help="By default all sites.")
@click.option("--district", default="", metavar="NAME")
@click.option("--device", "device_id", default="", metavar="NAME")
@click.option(
    "--by",
    "breakdown",
    type=click.Choice(["category", "grade", "stream", "none"]),
    help="[default: category]",
)
@click.option("--group", type=click.Choice(["district", "site", "device"]), help="Rows for each.")
@click.option(
    "--period", type=click.Choice(["hour", "day", "week", "month"]), help="In the site's time zone."
)
@click.option(
    "--measure", type=click.Choice(["count", "mass"]), help="For the shares.  [default: count]"
)
@click.option("--uncorrected", is_flag=True, help="Do not use the audit.")
@click.option("--format", type=click.Choice(["csv", "geojson", "fiware"]), help="Not a table.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="A file: .csv, .geojson, or any."
)
@options.as_json
@options.server
@options.data_dir
def report(
    format: Any,
    out: Path | None,
    as_json: bool,
    server: str | None,
    data_dir: Path | None,
    **given: Any,
) -> None:
    """Show what the recorded waste was made of, and how much was in the wrong bin."""
    format = format or (out and _SUFFIXES.get(out.suffix.lower()))
    if (out and not format) or (format and as_json):
        raise click.UsageError("give --out a .csv or .geojson file or a --format, and no --json")
    with connect(server, SERVICES, data_dir=data_dir) as client:
        if not format:
            result = client.report(**given)
            return print_json(result) if as_json else _print(result)
        export = client.export_report(format, **given)
    out.write_bytes(export.content) if out else sys.stdout.buffer.write(export.content)
    click.echo("\n".join(export.notes), err=True, nl=bool(export.notes))
    return None


def _share(share: "Share") -> list[str]:
    corrected = f"{share.corrected:.1%} ({share.low:.1%} to {share.high:.1%})"
    return [f"{share.counted:.1%}", corrected * share.HasField("corrected")]


def _lines(row: "ReportRow") -> Iterator[list[str]]:
    def kilograms(grams: float) -> str:
        return f"{grams / 1000:,.{2 if grams < 10_000 else 0}f}"

    for one in row.slices:
        amounts = f"{one.item_count:,}", kilograms(one.estimated_grams)
        yield [one.name or "(unsure)", *amounts, *_share(one.share)]
    yield ["(all)", f"{row.item_count:,}", kilograms(row.estimated_grams), "", ""]
    if row.HasField("contamination"):
        yield ["(in a wrong bin)", "", "", *_share(row.contamination)]
    if row.lost_item_count:
        amounts = f"{row.lost_item_count:,}", kilograms(row.lost_estimated_grams)
        yield ["(recyclables lost)", *amounts, *_share(row.recyclables_lost)]
    if row.HasField("reporting_share"):
        yield ["(devices reporting)", "", "", f"{row.reporting_share:.1%}", ""]
    for version in row.new_model_versions:
        yield [f"(new model {version})", "", "", "", ""]


def _print(result: "Report") -> None:
    from wastelens.v1.reports_pb2 import MEASURE_MASS

    if not any(row.picture_count for row in result.rows):
        return click.echo("Nothing was recorded for these places and times: check their spelling.")
    measure = "mass" if result.measure == MEASURE_MASS else "count"
    titles = ["period", "district", "site", "device", "", "items", "estimated kg"]
    titles += [f"share by {measure}", "corrected (95%)"]
    rows = [
        [row.period, row.district, row.site_id, row.device_id, *line]
        for row in result.rows
        for line in _lines(row)
    ]
    used = [n for n in range(len(titles)) if any(row[n] for row in rows)]
    print_table([titles[n] for n in used], [[row[n] for n in used] for row in rows])
    click.echo()
    zones = [f"Times are in {', '.join(result.time_zones)}."] * bool(result.rows[0].period)
    for note in (*result.notes, *zones):
        print_line(note)
    return None
