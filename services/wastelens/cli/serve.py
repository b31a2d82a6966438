"""wastelens serve"""

import click

from wastelens.cli import options
from wastelens.cli.connection import load_settings

_SERVICES = ("detection", "classification", "storage", "analytics", "gateway")


@click.command()
@click.option("--only", metavar="NAME,...", help=f"Run some of: {', '.join(_SERVICES)}.")
@options.data_dir
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--grpc-port", type=int, help="0 picks a free one.  [default: 50051]")
@click.option("--http-port", type=int, help="0 picks a free one.  [default: 8080]")
@click.option("--rules", metavar="NAME|FILE", help="The rule set for sites that have chosen none.")
def serve(only: str | None, **given: object) -> None:
    """Run the services and the dashboard."""
    names = [name.strip() for name in only.split(",")] if only is not None else _SERVICES
    if unknown := [name for name in names if name not in _SERVICES]:
        expected = f"expected some of {', '.join(_SERVICES)}, got {unknown[0]!r}"
        raise click.BadParameter(expected, param_hint="--only")

    from wastelens.host.serve import serve as run
    from wastelens.runtime.logs import configure_logging

    configure_logging()
    run(load_settings(**given), names, click.echo)
