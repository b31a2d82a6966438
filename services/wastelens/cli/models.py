"""wastelens model"""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from wastelens.cli import options
from wastelens.cli.bars import progress_bar
from wastelens.cli.connection import connect, load_settings
from wastelens.cli.sites import print_sites
from wastelens.cli.tables import print_line, print_table, timestamp

if TYPE_CHECKING:
    from wastelens.client import Client
    from wastelens.v1.storage_pb2 import Model, Site

_STORAGE = ["storage"]
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.group()
def model() -> None:
    """Register models, and choose which ones serve."""


def _row(one: "Model", serving: "Site") -> list[str]:
    in_service = one.version in (
        m.version for m in (serving.model, serving.detector, serving.classifier)
    )
    return [
        one.version,
        one.parent_version or "(shipped)" * bool(one.photo_count),
        timestamp(one.create_time),
        str(one.photo_count or one.dataset_version),
        f"{one.accuracy:.0%}" if one.photo_count else "",
        "yes" * in_service,
    ]


@model.command("list")
@options.site
@options.server
@options.data_dir
def list_models(site_id: str, server: str | None, data_dir: Path | None) -> None:
    """List the versions that a site may use, oldest first."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        if site_id not in ("", "default", *(one.site_id for one in client.sites())):
            raise click.ClickException(f"no site {site_id!r}: see `wastelens site list`")
        serving = client.serving(site_id)
        rows = [_row(one, serving) for one in client.models(site_id, with_bundles=True)]
    print_table(["version", "made from", "created", "photos", "accuracy", "in service"], rows)
    if not rows:
        click.echo("This site has been taught nothing: it uses the shipped model.")


@model.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--site", "site_id", default="", metavar="ID", help="Keep it to this site.")
@click.option("--parent", default="", metavar="VERSION", help="What it was trained from.")
@options.server
@options.data_dir
def add(folder: Path, site_id: str, parent: str, server: str | None, data_dir: Path | None) -> None:
    """Register a detector's or classifier's bundle, and print its version."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        version = client.add_model(folder, site_id, parent).version
    click.echo(version)
    click.echo(f"Put it into service with `wastelens model promote {version}`.", err=True)


@model.command()
@click.argument("version")
@click.argument("folder", type=_FOLDER)
@options.server
@options.data_dir
def get(version: str, folder: Path, server: str | None, data_dir: Path | None) -> None:
    """Save a registered bundle into a new folder."""
    if folder.exists() and any(folder.iterdir()):
        raise click.ClickException(f"{folder} is not empty: name a new folder")
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        client.save_model(version, folder)


def _print_change(client: "Client", changed: "Site") -> None:
    """After a change for all sites, also those that keep a bundle of their own."""
    others = [] if changed.site_id else client.sites()
    print_sites(
        client, [changed, *(s for s in others if s.detector.version or s.classifier.version)]
    )


@model.command()
@click.argument("version")
@click.option("--site", "site_id", default="", metavar="ID", help="At this site alone.")
@click.option("--dataset", default="", metavar="NAME", help="Judge it on this data set.")
@click.option("--force", is_flag=True, help="Without judging it.")
@options.server
@options.data_dir
def promote(
    version: str, site_id: str, dataset: str, force: bool, server: str | None, data_dir: Path | None
) -> None:
    """Put a version into service: at its own site, or at all sites if it has none.

    It is refused if it does worse than the model in service on a site's valid set.
    """
    with connect(server, [*_STORAGE, "evaluation"], data_dir=data_dir) as client:
        with progress_bar("Judging"):
            changed = client.promote(version, site_id, force, dataset)
        for verdict in changed.verdicts:
            print_line(verdict)
        _print_change(client, changed)


@model.command()
@click.option("--site", "site_id", default="", metavar="ID", help="Undo this site's own change.")
@click.option(
    "--kind",
    type=click.Choice(["taught", "detector", "classifier"]),
    help="Needed if several kinds could be rolled back.",
)
@options.server
@options.data_dir
def rollback(
    site_id: str,
    kind: Literal["taught", "detector", "classifier"] | None,
    server: str | None,
    data_dir: Path | None,
) -> None:
    """Go back to the bundle that served before, or to the version that one was taught from."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        _print_change(client, client.roll_back(site_id, kind))


@model.command("export-triton")
@click.argument("repository", type=_FOLDER)
@click.option("--gpu", is_flag=True, help="Run on GPUs, with TensorRT in FP16.")
@options.server
@options.data_dir
def export_triton(repository: Path, gpu: bool, server: str | None, data_dir: Path | None) -> None:
    """Write a Triton model repository: the shipped networks, and all that are in service."""
    from wastelens.vision.triton_models import export_network

    settings, rows = load_settings(), []
    with (
        connect(server, _STORAGE, data_dir=data_dir) as client,
        tempfile.TemporaryDirectory() as scratch,
    ):
        folders = {"detector": settings.detector, "classifier": settings.classifier}
        for site in (client.everywhere(), *client.sites()):
            for version in {site.detector.version, site.classifier.version} - {"", *folders}:
                folders[version] = Path(scratch, version)
                client.save_model(version, folders[version])
        for name, folder in folders.items():
            for network in sorted(folder.glob("*.onnx")):
                rows.append([name, network.stem, export_network(network, repository, gpu)])
    print_table(["bundle", "network", "triton model"], rows)
