"""Options that several commands share."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., None])
PEM_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
WHOLE = click.IntRange(0, 2**31 - 1)


def _path(text: str) -> Path:
    if not text:  # an unset shell variable, which Path would take for the current folder
        raise ValueError("expected a file or folder, got an empty name")
    return Path(text)


def time(text: str) -> datetime:
    """Local time, if it has no zone."""
    return datetime.fromisoformat(text).astimezone()


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta[str(option.name)] = value


def _access(name: str, **details: Any) -> Callable[[Command], Command]:
    """`connect` finds these in the context, so that no command has to pass them on."""
    variable = f"WASTELENS_{name.upper().replace('-', '_')}"
    return click.option(
        f"--{name}", envvar=variable, expose_value=False, callback=_remember, **details
    )


def server(command: Command) -> Command:
    for option in (
        _access("private-network", is_flag=True, help="Send the key to --server without TLS."),
        _access("tls-key", type=PEM_FILE, help="That certificate's key."),
        _access("tls-cert", type=PEM_FILE, help="Your certificate, for mutual TLS."),
        _access("tls-ca", type=PEM_FILE, help="The certificate that vouches for --server."),
        _access("key", help="For --server. WASTELENS_KEY keeps it out of the process list."),
        click.option(
            "--server", metavar="ADDR", help="A server's gRPC address, such as localhost:50051."
        ),
    ):
        command = option(command)
    return command


data_dir = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where sites, models and counts are kept. By default in your user data folder.",
)
site = click.option("--site", "site_id", default="", metavar="ID", help="Not the default site.")
profile = click.option(
    "--profile",
    type=click.Choice(["fast", "accurate"]),
    default="accurate",
    show_default=True,
    help="fast is the detector alone.",
)
rules = click.option(
    "--rules", metavar="NAME|FILE", help="A rule set to use in place of the site's."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print lines of JSON.")
paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_path)
