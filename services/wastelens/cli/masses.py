"""wastelens mass"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.report import SERVICES
from wastelens.cli.tables import print_line, print_table

if TYPE_CHECKING:
    from wastelens.v1.places_pb2 import UnitMasses

_site = click.option("--site", "site_id", default="", metavar="ID", help="By default all sites.")


def _print(table: "UnitMasses", only_changed: bool = True) -> None:
    rows = [
        [
            "/".join(filter(None, (m.category, m.grade))),
            f"{round(m.grams, 2):g}",
            m.source,
            m.site_id,
        ]
        for m in table.masses
        if not (only_changed and m.source == "default")
    ]
    print_table(["item", "grams", "source", "site"], rows)
    for note in table.notes:
        print_line(note)


@click.group()
def mass() -> None:
    """See and change what one item is taken to weigh. A change also applies to the past."""


@mass.command("list")
@_site
@options.server
@options.data_dir
def list_masses(site_id: str, server: str | None, data_dir: Path | None) -> None:
    """List the unit masses."""
    with connect(server, SERVICES, data_dir=data_dir) as client:
        _print(client.unit_masses(site_id), only_changed=False)


@mass.command("set")
@click.argument("kind", metavar="CATEGORY[/GRADE]")
@click.argument("grams", type=float)
@_site
@options.server
@options.data_dir
def set_mass(
    kind: str, grams: float, site_id: str, server: str | None, data_dir: Path | None
) -> None:
    """Set one. 0 grams take an earlier change back."""
    with connect(server, SERVICES, data_dir=data_dir) as client:
        _print(client.set_unit_mass(kind, grams, site_id))


@mass.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--scales", is_flag=True, help="From the weights that the site's bins have sent.")
@click.option(
    "--days", default=30, type=click.IntRange(1, 366), help="For --scales.  [default: 30]"
)
@_site
@options.server
@options.data_dir
def calibrate(
    file: Any, scales: bool, days: int, site_id: str, server: str | None, data_dir: Path | None
) -> None:
    """Set them from a CSV file of weighed samples, or from bins' scales.

    The file's titles are category, count, and grams or kg for all of them; grade is optional.
    """
    if bool(file) == scales:
        raise click.UsageError("give either a file or --scales")
    with connect(server, SERVICES, data_dir=data_dir) as client:
        if scales:
            _print(client.calibrate_from_scales(site_id, days))
        else:
            _print(client.calibrate_from_samples(file.read(), site_id))
