"""wastelens dataset"""

import re
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import options
from wastelens.cli.bars import progress_bar
from wastelens.cli.connection import connect, load_settings
from wastelens.cli.dataset_check import FORMAT, check, source, source_format
from wastelens.cli.tables import print_line, print_table, timestamp

if TYPE_CHECKING:
    from wastelens.client import Client
    from wastelens.learning.datasets.preparing import Changes
    from wastelens.learning.formats import Dataset
    from wastelens.v1 import datasets_pb2

_STORAGE = ["storage"]
_SPLITS = ("train", "valid", "test")


@click.group(commands=[check])
def dataset() -> None:
    """Check, import and export labelled photos."""


def _change_options(command: options.Command) -> options.Command:
    for option in (
        click.option("--seed", default=0, help="For another draw of the splits."),
        click.option("--keep-splits", is_flag=True, help="Even where copies lie on both sides."),
        click.option("--split", metavar="70/20/10", help="Split anew into train/valid/test."),
        click.option("--drop", multiple=True, metavar="CLASS", help="Leave out a class's labels."),
        click.option("--rename", multiple=True, metavar="OLD=NEW", help="One NEW twice merges."),
    ):
        command = option(command)
    return command


def _changes(rename: list[str], drop: list[str], split: str | None, **rest: Any) -> "Changes":
    from wastelens.learning.datasets.classes import parse_renames
    from wastelens.learning.datasets.preparing import Changes
    from wastelens.learning.datasets.splits import parse_shares

    if split and rest["keep_splits"]:
        raise click.UsageError("give either --split or --keep-splits")
    return Changes(parse_renames(rename), drop, parse_shares(split) if split else None, **rest)


def _name_after(path: Path) -> str:
    from wastelens.learning.datasets.reading import root_of

    path = root_of(path).resolve()
    plain = unicodedata.normalize("NFKD", path.stem if path.is_file() else path.name)
    name = re.sub(r"[^a-z0-9_]+", "-", plain.encode("ascii", "ignore").decode().lower())
    if not (name := name.strip("-_")[:64]):
        raise click.UsageError("give the data set a name in Latin letters with --name")
    return name


def _store(
    client: "Client", record: "datasets_pb2.Dataset", found: "Dataset", changes: "Changes"
) -> None:
    from wastelens.learning.datasets.preparing import prepare
    from wastelens.learning.datasets.stored import image_messages

    with progress_bar("Reading photos") as progress:
        prepared = prepare(found, changes, load_settings().cores, progress)
    record.classes.extend(prepared.dataset.classes)
    record.category_ids.update(prepared.dataset.category_ids)
    with progress_bar("Storing") as progress:
        images = image_messages(prepared, found.format != "stored", progress)
        stored = client.create_dataset(record, images)
    for note in prepared.notes:
        print_line(note)
    _print_versions([stored])


@dataset.command("import")
@source
@click.option("--name", help="A name in use gets a new version.  [default: after PATH]")
@click.option("--site", "site_id", default="", metavar="ID", help="The site that it is from.")
@source_format
@click.option("--skip-bad", is_flag=True, help="Leave out photos with errors, and go on.")
@_change_options
@options.server
@options.data_dir
def import_dataset(
    path: Path,
    name: str | None,
    site_id: str,
    format: str | None,
    server: str | None,
    data_dir: Path | None,
    **given: Any,
) -> None:
    """Store the labelled photos in a folder or zip as a data set version.

    PATH may hold YOLO, COCO, Pascal VOC or class folders. Its splits are kept; without any, it is
    split 70/20/10. Copies of a photo always end in one split.
    """
    from wastelens.learning.datasets.reading import open_dataset
    from wastelens.runtime.callers import checked_name
    from wastelens.v1.datasets_pb2 import Dataset

    changes, name = _changes(**given), checked_name("--name", name or _name_after(path))
    with (
        open_dataset(path, format) as found,
        connect(server, _STORAGE, data_dir=data_dir) as client,
    ):
        earlier = [one for one in client.datasets() if one.name == name][-1:] or [Dataset()]
        site_id = site_id or earlier[0].site_id
        if site_id not in ("", "default", *(site.site_id for site in client.sites())):
            raise click.ClickException(f"no site {site_id!r}: run `wastelens site set {site_id}`")
        if earlier[0].version:
            images = client.read_dataset(earlier[0].version, with_content=False)
            changes = replace(changes, earlier_splits={i.picture_id: i.split for i in images})
        _store(client, Dataset(name=name, site_id=site_id), found, changes)


@contextmanager
def _fetched(client: "Client", stored: "datasets_pb2.Dataset") -> Iterator["Dataset"]:
    from wastelens.learning.datasets.stored import unpacked

    with tempfile.TemporaryDirectory(prefix="wastelens-") as scratch:
        with progress_bar("Fetching"):
            found = unpacked(stored, client.read_dataset(stored.version), Path(scratch))
        yield found


@dataset.command()
@click.argument("version", metavar="NAME")
@_change_options
@options.server
@options.data_dir
def revise(version: str, server: str | None, data_dir: Path | None, **given: Any) -> None:
    """Make a new version with classes renamed, merged or dropped, or split anew."""
    from wastelens.v1.datasets_pb2 import Dataset

    changes = _changes(**given)
    if not (changes.renames or changes.dropped or changes.shares):
        raise click.UsageError("give --rename, --drop or --split")
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        old = client.dataset(version)
        with _fetched(client, old) as found:
            record = Dataset(name=old.name, site_id=old.site_id, parent_version=old.version)
            _store(client, record, found, changes)


@dataset.command()
@click.argument("version", metavar="NAME")
@click.argument("target", type=click.Path(path_type=Path))
@click.option("--format", type=FORMAT, help="[default: yolo, or folders for a set without boxes]")
@options.server
@options.data_dir
def export(
    version: str, target: Path, format: str | None, server: str | None, data_dir: Path | None
) -> None:
    """Write a data set into a new folder, or a new .zip file."""
    from wastelens.learning.datasets.writing import write_dataset

    with connect(server, _STORAGE, data_dir=data_dir) as client:
        stored = client.dataset(version)
        format = format or ("yolo" if stored.box_count else "folders")
        with _fetched(client, stored) as found:
            write_dataset(found, format, target)
    print_line(f"Wrote {len(found.photos)} photos of {stored.version} to {target} as {format}.")


def _print_versions(versions: list["datasets_pb2.Dataset"]) -> None:
    rows = [
        [
            one.version,
            one.site_id or "(all)",
            timestamp(one.create_time),
            *(str(one.image_counts.get(split, 0)) for split in _SPLITS),
            str(one.box_count),
            ", ".join(one.classes[:6]) + f", ... ({len(one.classes)})" * (len(one.classes) > 6),
        ]
        for one in versions
    ]
    print_table(["version", "site", "created", *_SPLITS, "boxes", "classes"], rows)


@dataset.command("list")
@options.server
@options.data_dir
def list_datasets(server: str | None, data_dir: Path | None) -> None:
    """List the stored versions, oldest first. Elsewhere, NAME alone means its newest."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        versions = client.datasets()
    _print_versions(versions)
    if not versions:
        click.echo("There are no data sets: see `wastelens dataset import --help`.")


@dataset.command()
@click.argument("version", metavar="NAME@N")
@options.server
@options.data_dir
def delete(version: str, server: str | None, data_dir: Path | None) -> None:
    """Delete a version, and the photos that nothing else holds."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        click.echo(f"Deleted {client.delete_dataset(version).version}.")
