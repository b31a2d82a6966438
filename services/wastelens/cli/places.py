"""What the commands for sites and for devices share: where they are, and what belongs in them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.report import SERVICES
from wastelens.cli.tables import print_line, print_table

if TYPE_CHECKING:
    from wastelens.client import Client
    from wastelens.v1.places_pb2 import Place


def _location(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"expected degrees like 52.52,13.405, got {text!r}") from None
    return latitude, longitude


def place_options(command: options.Command) -> options.Command:
    for option in (
        click.option("--stream", "intended_stream", metavar="NAME", help="What belongs in it."),
        click.option("--location", type=_location, metavar="LAT,LON"),
        click.option("--name", help="To show on the dashboard."),
    ):
        command = option(command)
    return command


def changes_in(given: dict[str, Any]) -> dict[str, Any]:
    if location := given.pop("location"):
        given["latitude"], given["longitude"] = location
    return {name: value for name, value in given.items() if value is not None}


def print_places(places: Sequence["Place"]) -> None:
    rows = [
        [
            *(one.site_id, one.device_id + " (retired)" * one.retired, one.name, one.district),
            "" if one.device_id else one.time_zone or "UTC",
            f"{one.latitude},{one.longitude}" * one.HasField("latitude"),
            one.intended_stream,
        ]
        for one in places
    ]
    print_table(["site", "device", "name", "district", "time zone", "location", "stream"], rows)


def note_unheard(client: "Client", devices: Sequence["Place"]) -> None:
    """It may be a slip, unless nothing has been heard from any device."""
    heard = {(d.site_id, d.device_id) for d in client.device_status() if d.last_seen_at}
    unheard = [one.device_id for one in devices if (one.site_id, one.device_id) not in heard]
    if heard and unheard:
        others = f" and {len(unheard) - 1:,} more" if unheard[1:] else ""
        print_line(
            f"Not heard from yet: {unheard[0]!r}{others}."
            " A name and its site must be just as the device sends them."
        )


@click.command("places")
@click.option("--site", "site_id", default="", metavar="ID", help="By default all sites.")
@options.server
@options.data_dir
def list_places(site_id: str, server: str | None, data_dir: Path | None) -> None:
    """List the districts, time zones, locations and streams that have been set."""
    with connect(server, SERVICES, data_dir=data_dir) as client:
        print_places(places := client.places(site_id))
    if not places:
        click.echo("None has been set: see `wastelens site import --help`.")


@click.command("import")
@click.argument("file", type=click.File("rb"))
@options.server
@options.data_dir
def import_places(file: Any, server: str | None, data_dir: Path | None) -> None:
    """Make or change sites and devices from a CSV file. It issues no keys.

    The titles are site, and any of device, name, district, time_zone, latitude, longitude and
    stream. An empty cell changes nothing, and one bad row refuses the file.
    """
    with connect(server, SERVICES, data_dir=data_dir) as client:
        places = client.import_places(file.read())
        devices = [place for place in places if place.device_id]
        print_line(f"Imported {len(places) - len(devices):,} sites and {len(devices):,} devices.")
        note_unheard(client, devices)
