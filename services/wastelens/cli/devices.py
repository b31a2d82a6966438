"""wastelens device"""

import json
from pathlib import Path
from typing import Any, Literal

import click

from wastelens.cli import options, places
from wastelens.cli.connection import connect
from wastelens.cli.report import SERVICES
from wastelens.cli.tables import print_table, timestamp


@click.group(commands=[places.import_places])
def device() -> None:
    """Issue and revoke keys, for bins, cameras, programs and people; say where devices are."""


@device.command()
@click.argument("device_id", metavar="NAME")
@click.option(
    "--role",
    type=click.Choice(["device", "viewer", "admin"]),
    default="device",
    show_default=True,
    help="A device sends pictures as itself; a viewer reads; an admin may do all.",
)
@click.option("--site", "site_ids", multiple=True, metavar="ID", help="Limit it. May be repeated.")
@click.option(
    "--calls-per-minute",
    type=click.IntRange(1, 10**9),
    help="[default: 600 for a device, else no limit]",
)
@options.as_json
@options.server
@options.data_dir
def add(
    device_id: str,
    role: Literal["device", "viewer", "admin"],
    site_ids: tuple[str, ...],
    calls_per_minute: int | None,
    as_json: bool,
    server: str | None,
    data_dir: Path | None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again.

    From the first key on, every request to the server needs one. Without --server this works on
    the data folder, and needs none.
    """
    with connect(server, ["storage"], data_dir=data_dir) as client:
        key = client.add_device(device_id, role, site_ids, calls_per_minute or 0)
    click.echo(json.dumps({"device_id": device_id, "role": role, "key": key}) if as_json else key)
    click.echo(f"Keep this key for {device_id}: it cannot be shown again.", err=True)


@device.command("list")
@options.as_json
@options.server
@options.data_dir
def list_devices(as_json: bool, server: str | None, data_dir: Path | None) -> None:
    """List who has a key, or had one."""
    from wastelens.v1.devices_pb2 import Role

    with connect(server, ["storage"], data_dir=data_dir) as client:
        devices = client.devices()
    rows = [
        {
            "device_id": one.device_id,
            "role": Role.Name(one.role).removeprefix("ROLE_").lower(),
            "site_ids": list(one.site_ids),
            "calls_per_minute": one.calls_per_minute or None,
            "create_time": timestamp(one.create_time),
            "revoke_time": timestamp(one.revoke_time) if one.HasField("revoke_time") else None,
        }
        for one in devices
    ]
    if as_json:
        for row in rows:
            click.echo(json.dumps(row))
    elif rows:
        for row, one in zip(rows, devices, strict=True):
            row["site_ids"] = ",".join(one.site_ids) or "(all)"
        titles = ["name", "role", "sites", "calls a minute", "created", "revoked"]
        print_table(titles, [[str(cell or "") for cell in row.values()] for row in rows])
    else:
        click.echo("No key has been issued.")


@device.command()
@click.argument("device_id", metavar="NAME")
@options.server
@options.data_dir
def revoke(device_id: str, server: str | None, data_dir: Path | None) -> None:
    """Make a key useless, on every replica within seconds."""
    with connect(server, ["storage"], data_dir=data_dir) as client:
        client.revoke_device(device_id)
    click.echo(f"The key of {device_id} is revoked.")


@device.command("set")
@click.argument("device_id", metavar="NAME")
@click.option("--site", "site_id", required=True, metavar="ID", help="Such as default.")
@places.place_options
@click.option("--retired/--in-use", default=None, help="A retired one is not expected to report.")
@options.server
@options.data_dir
def set_device(
    device_id: str, site_id: str, server: str | None, data_dir: Path | None, **given: Any
) -> None:
    """Say where a bin or belt is, and what belongs in it."""
    if not device_id:
        raise click.UsageError("expected a device's name")
    with connect(server, SERVICES, data_dir=data_dir) as client:
        changed = [client.update_place(site_id, device_id, **places.changes_in(given))]
        places.print_places(changed)
        places.note_unheard(client, changed)
