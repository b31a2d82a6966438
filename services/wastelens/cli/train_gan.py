"""wastelens train-gan"""

from pathlib import Path
from typing import Any

import click

from wastelens.cli import following, options
from wastelens.cli.connection import connect, load_settings
from wastelens.cli.named_sets import check_is_for_a_folder, is_stored
from wastelens.cli.tables import print_line


@click.command("train-gan")
@click.argument("dataset")
@click.option(
    "--network",
    type=click.Choice(["lightweight", "dcgan", "upsampling"]),
    help="[default: lightweight for class folders, upsampling for scenes with boxes]",
)
@click.option(
    "--objective",
    type=click.Choice(["hinge", "wgan-gp", "dcgan", "lsgan", "cgan", "acgan"]),
    help="[default: hinge for lightweight, wgan-gp for dcgan, dcgan for upsampling]",
)
@click.option("--class", "only_class", metavar="NAME", help="Learn this class alone.")
@click.option("--minutes", type=float, help="[default: 45]")
@click.option("--steps", type=options.WHOLE, help="A budget in steps, for a repeatable result.")
@click.option("--seed", type=options.WHOLE)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="For a folder's checkpoint and GAN.",
)
@following.detach
@options.server
@options.data_dir
def train_gan(
    dataset: str,
    network: str | None,
    objective: str | None,
    out: Path | None,
    detach: bool,
    server: str | None,
    data_dir: Path | None,
    **given: Any,
) -> None:
    """Train a GAN on a data set's training photos, for `augment`. Run it again to resume."""
    from wastelens.augmentation.orders import GanOrder
    from wastelens.learning.datasets.reading import open_dataset
    from wastelens.learning.environment import require_train_extra, train_in_this_process
    from wastelens.v1.augmentation_pb2 import GanNetwork, GanObjective, TrainGanRequest

    if None not in (given["minutes"], given["steps"]):
        raise click.UsageError("give either --minutes or --steps")
    request = TrainGanRequest(
        dataset_version=dataset,
        network=GanNetwork.Value(f"GAN_NETWORK_{network or 'unspecified'}".upper()),
        objective=GanObjective.Value(
            f"GAN_OBJECTIVE_{objective or 'unspecified'}".upper().replace("-", "_")
        ),
        **given,
    )
    if not out and is_stored(dataset, server, data_dir):
        with connect(server, following.FOR_AUGMENTING, data_dir=data_dir) as client:
            following.started(client, client.train_gan(request), server, detach, as_json=False)
        return
    out, order = check_is_for_a_folder(dataset, out, server, detach), GanOrder.of(request)
    require_train_extra("a GAN's training", click.ClickException)
    train_in_this_process()
    from wastelens.augmentation.gans import training

    with open_dataset(Path(dataset)) as found, following.progress_display() as show:
        name, cores = Path(dataset).resolve().name, load_settings().cores
        print_line(str(training.train_gan(order, found, name, out, cores, show)))
