"""wastelens backup and wastelens restore"""

from pathlib import Path

import click

from wastelens.cli import options
from wastelens.cli.connection import load_settings


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--with-review-pictures", is_flag=True, help="In a backup they outlive their retention."
)
@options.data_dir
def backup(folder: Path, with_review_pictures: bool, data_dir: Path | None) -> None:
    """Copy sites, keys' hashes, models, data sets and counts into a new folder.

    It reads the databases and the object store that the settings name, also while a server runs.
    """
    from wastelens.host.backup import back_up

    copied = back_up(load_settings(data_dir=data_dir), folder, with_review_pictures)
    click.echo(f"Backed up {copied.row_count:,} rows and {copied.object_count:,} objects.")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.data_dir
def restore(folder: Path, data_dir: Path | None) -> None:
    """Copy a backup into the empty databases and object store that the settings name."""
    from wastelens.host import backup

    copied = backup.restore(folder, load_settings(data_dir=data_dir))
    click.echo(f"Restored {copied.row_count:,} rows and {copied.object_count:,} objects.")
