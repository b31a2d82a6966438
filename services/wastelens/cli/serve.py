"""wastelens serve"""

import click

from wastelens.cli import options
from wastelens.cli.connection import load_settings

_SERVICES = (
    "detection",
    "classification",
    "storage",
    "analytics",
    "evaluation",
    "training",
    "augmentation",
    "gateway",
)


@click.command()
@click.option("--only", metavar="NAME,...", help=f"Run some of: {', '.join(_SERVICES)}.")
@options.data_dir
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--grpc-port", type=int, help="0 picks a free one.  [default: 50051]")
@click.option("--http-port", type=int, help="Also for /metrics.  [default: 8080, with the gateway]")
@click.option("--rules", metavar="NAME|FILE", help="The rule set for sites that have chosen none.")
@click.option("--tls-cert", type=options.PEM_FILE, help="Serve gRPC and HTTP over TLS.")
@click.option("--tls-key", type=options.PEM_FILE, help="That certificate's key.")
@click.option(
    "--tls-client-ca", type=options.PEM_FILE, help="Demand certificates from this authority."
)
@click.option("--behind-proxy", is_flag=True, default=None, help="A proxy in front ends TLS.")
@click.option("--private-network", is_flag=True, default=None, help="The network needs no TLS.")
def serve(only: str | None, **given: object) -> None:
    """Run the services and the dashboard.

    Only all of them together, on loopback, with no key issued, answer without keys.
    """
    names = [name.strip() for name in only.split(",")] if only is not None else _SERVICES
    if unknown := [name for name in names if name not in _SERVICES]:
        expected = f"expected some of {', '.join(_SERVICES)}, got {unknown[0]!r}"
        raise click.BadParameter(expected, param_hint="--only")

    from wastelens.host.serve import serve as run
    from wastelens.runtime.logs import configure_logging

    configure_logging()
    run(load_settings(**given), names, click.echo)
