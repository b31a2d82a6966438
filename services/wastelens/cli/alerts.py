"""wastelens alert"""

import json
from pathlib import Path

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.report import SERVICES
from wastelens.cli.tables import print_table


@click.group()
def alert() -> None:
    """See hazards, contamination, full bins, silent devices and drops in confidence."""


@alert.command("list")
@click.option("--site", "site_id", default="", metavar="ID", help="By default all sites.")
@click.option("--all", "with_ended", is_flag=True, help="Also those that have ended.")
@options.as_json
@options.server
@options.data_dir
def list_alerts(
    site_id: str, with_ended: bool, as_json: bool, server: str | None, data_dir: Path | None
) -> None:
    """List the open alerts, newest first. A running server raises them."""
    from wastelens.client.plain import to_plain

    with connect(server, SERVICES, data_dir=data_dir) as client:
        alerts = list(map(to_plain, client.alerts(site_id, with_ended)))
    if as_json:
        return click.echo("".join(f"{json.dumps(one)}\n" for one in alerts), nl=False)
    rows = [
        [
            *(str(one["alert_id"]), f"{one['raise_time'][:19]}Z", one["kind"]),
            "ended" if one["end_time"] else "acknowledged" if one["acknowledged"] else "open",
            *(one["site_id"], one["device_id"], str(one["count"]), one["message"]),
        ]
        for one in alerts
    ]
    print_table(["alert", "raised", "kind", "state", "site", "device", "times", "message"], rows)
    return None if alerts else click.echo("There are no alerts.")


@alert.command()
@click.argument(
    "alert_ids", metavar="ID...", nargs=-1, required=True, type=click.IntRange(1, 2**62)
)
@options.server
@options.data_dir
def acknowledge(alert_ids: tuple[int, ...], server: str | None, data_dir: Path | None) -> None:
    """Say that somebody is seeing to it. That ends a hazard's alert."""
    with connect(server, SERVICES, data_dir=data_dir) as client:
        for alert_id in alert_ids:
            click.echo(f"Alert {client.acknowledge_alert(alert_id).alert_id} is acknowledged.")
