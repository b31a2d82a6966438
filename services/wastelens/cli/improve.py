"""wastelens improve"""

from pathlib import Path
from typing import Any

import click

from wastelens.cli import following, options
from wastelens.cli.connection import connect


@click.command()
@options.site
@click.option(
    "--method",
    type=click.Choice(["teach", "fine-tune", "dataset"]),
    default="teach",
    show_default=True,
    help="Teaching takes seconds, and fine-tuning ten minutes. dataset makes no model.",
)
@click.option("--steps", type=click.IntRange(1, 10**8), help="In place of those ten minutes.")
@following.detach
@options.as_json
@options.server
@options.data_dir
def improve(
    site_id: str,
    method: Any,
    steps: int | None,
    detach: bool,
    as_json: bool,
    server: str | None,
    data_dir: Path | None,
) -> None:
    """Make a model from a site's reviewed pictures, and compare it with the one in service."""
    with connect(server, following.FOR_IMPROVING, data_dir=data_dir) as client:
        job = client.improve(site_id, method.replace("-", "_"), steps)
        following.started(client, job, server, detach, as_json)
