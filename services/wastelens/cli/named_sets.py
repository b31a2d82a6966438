"""A command's DATASET: the name of an imported set, or a folder."""

from pathlib import Path

import click

from wastelens.cli.connection import connect, load_settings


def is_stored(name: str, server: str | None, data_dir: Path | None) -> bool:
    """Where a data set and a folder have one name, ./NAME is the folder."""
    if "/" in name or not Path(name).exists():
        return "/" not in name
    if not (server or load_settings(data_dir=data_dir).has_database):
        return False
    with connect(server, ["storage"], data_dir=data_dir) as client:
        return any(one.name == name for one in client.datasets())


def check_is_for_a_folder(dataset: str, out: Path | None, *job_options: object) -> Path:
    if not Path(dataset).exists():
        raise click.UsageError(f"there is no folder {dataset}")
    if any(job_options):
        raise click.UsageError(f"--server and --detach are for jobs: first import {dataset}")
    if out is None:
        raise click.UsageError(f"give --out, or first run `wastelens dataset import {dataset}`")
    return out
