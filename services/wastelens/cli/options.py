"""Options that several commands share."""

from pathlib import Path

import click


def _path(text: str) -> Path:
    if not text:  # an unset shell variable, which Path would take for the current folder
        raise ValueError("expected a file or folder, got an empty name")
    return Path(text)


server = click.option(
    "--server", metavar="ADDR", help="A server's gRPC address, such as localhost:50051."
)
data_dir = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where sites, models and counts are kept. By default in your user data folder.",
)
site = click.option("--site", "site_id", default="", metavar="ID", help="Not the default site.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print lines of JSON.")
paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_path)
