"""wastelens classify"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.tables import Table

if TYPE_CHECKING:
    from wastelens.client import Classification


@click.command()
@options.paths
@options.as_json
@options.server
@options.site
@options.data_dir
def classify(
    paths: tuple[Path, ...], as_json: bool, server: str | None, site_id: str, **local: object
) -> None:
    """Say what the one item in each picture is. Nothing is recorded."""
    from wastelens.cli.batch import answer_all, expand

    files = expand(paths)
    widths = {"file": max(len(str(file)) for file in files), "category": 10, "confidence": 0}
    table = None if as_json else Table(widths | {"grade": 0})
    with connect(server, ["classification"], **local) as client:
        answer_all(files, lambda file: client.classify(file, site_id), table, _rows)


def _rows(result: "Classification") -> list[list[str]]:
    return [[result.category, f"{result.confidence:.2f}", result.grade or ""]]
