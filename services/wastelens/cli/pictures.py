"""wastelens picture"""

import hashlib
import json
import re
from datetime import datetime
from pathlib import Path

import click

from wastelens.cli import options
from wastelens.cli.connection import connect, load_settings
from wastelens.cli.tables import Table, timestamp


@click.group()
def picture() -> None:
    """See and erase the pictures that are kept."""


@picture.command("list")
@click.option("--site", "site_id", default="", metavar="ID", help="By default all sites.")
@click.option("--device", "device_id", default="", metavar="NAME")
@click.option("--from", "start", type=options.time, metavar="TIME", help="Like 2027-01-31T08:00Z.")
@click.option(
    "--to", "end", type=options.time, metavar="TIME", help="Local time if it has no zone."
)
@options.as_json
@options.server
@options.data_dir
def list_pictures(
    site_id: str,
    device_id: str,
    start: datetime | None,
    end: datetime | None,
    as_json: bool,
    server: str | None,
    data_dir: Path | None,
) -> None:
    """List the pictures that are kept for review."""
    table = Table(
        {"picture": 64, "captured": 20, "reason": 0, "site": 12, "device": 12, "request": 0}
    )
    count = 0
    with connect(server, ["storage"], data_dir=data_dir) as client:
        for one in client.pictures(start, end, site_id, device_id):
            count += 1
            row = {
                "picture_id": one.picture_id,
                "captured_at": timestamp(one.captured_at),
                "reason": one.Reason.Name(one.reason).removeprefix("REASON_").lower(),
                "site_id": one.site_id,
                "device_id": one.device_id,
                "request_id": one.request_id,
            }
            click.echo(json.dumps(row)) if as_json else table.print(list(row.values()))
    if not (count or as_json):
        click.echo("No such picture is kept.")


@picture.command()
@click.argument("picture_id", metavar="ID")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.server
@options.data_dir
def get(picture_id: str, file: Path, server: str | None, data_dir: Path | None) -> None:
    """Save a picture as a new file."""
    with connect(server, ["storage"], data_dir=data_dir) as client:
        content = client.read_picture(picture_id)
    with file.open("xb") as saved:
        saved.write(content)


def _picture_id(text: str) -> str:
    if re.fullmatch(r"[0-9a-fA-F]{64}", text):
        return text.lower()
    if not Path(text).is_file():
        raise ValueError(f"{text} is neither a picture's id nor a file")
    with open(text, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@picture.command()
@click.argument("picture_ids", metavar="ID|FILE...", nargs=-1, required=True, type=_picture_id)
@options.server
@options.data_dir
def erase(picture_ids: tuple[str, ...], server: str | None, data_dir: Path | None) -> None:
    """Remove pictures from review, from every data set and from taught models, for good.

    A FILE is one that was sent, taught or imported. The file itself stays.
    """
    if not server and not load_settings(data_dir=data_dir).has_database:
        raise click.ClickException("this data folder has no database: name it, or give --server")
    with connect(server, ["storage"], data_dir=data_dir) as client:
        for picture_id in picture_ids:
            erased = client.erase_picture(picture_id)
            places = ["review"] * bool(erased.review_count)
            places += [*erased.dataset_versions, *erased.model_versions]
            outcome = f"erased from {', '.join(places)}" if places else "not stored anywhere"
            click.echo(f"{picture_id}: {outcome}")
