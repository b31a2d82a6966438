"""wastelens demo"""

import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import click


@click.command()
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--http-port", type=click.IntRange(0, 65535), default=0, help="By default a free one."
)
def demo(folder: Path | None, http_port: int) -> None:
    """Run a server of its own, with a simulated city, until Ctrl-C.

    It has six weeks of made-up past. Some of its bins and a belt go on sending the photos in
    FOLDER, or else drawn ones. The demo's data is in a temporary folder, apart from all of yours,
    and is deleted at the end.
    """
    from wastelens.client import Client
    from wastelens.host.parts import PARTS
    from wastelens.host.serve import serve
    from wastelens.runtime.background import Repeating
    from wastelens.runtime.logs import configure_logging
    from wastelens.runtime.settings import Settings
    from wastelens.simulation.city import add_past
    from wastelens.simulation.fleet import DemoFleet
    from wastelens.vision.files import image_files

    photos = image_files(folder) if folder else []
    if folder and not photos:
        raise click.ClickException(f"no pictures in {folder}")
    configure_logging()
    stopping = threading.Event()
    with tempfile.TemporaryDirectory(prefix="wastelens-demo-") as data_dir, ExitStack() as stack:

        def announce(line: str) -> None:
            title, address = line.split(maxsplit=1)
            if title == "gRPC":
                add_past(address)
                fleet = DemoFleet(stack.enter_context(Client(address)), photos, stopping)
                stack.enter_context(Repeating("the demo's bins", fleet.run_bins, 1))
                stack.enter_context(Repeating("the demo's belt", fleet.run_belt, 1))
                stack.callback(stopping.set)
            elif title == "Dashboard":
                click.echo(f"Dashboard  {address}\nAll of it is simulated. Ctrl-C ends it.")

        # Built without the environment, which may name a real fleet's databases.
        settings = Settings.model_construct(
            data_dir=Path(data_dir),
            grpc_port=0,
            http_port=http_port,
            demo=True,
            audit_share=0.1,
            alert_seconds=3,
        )
        serve(settings, [*PARTS, "gateway"], announce, before_stopping=stack.close)
