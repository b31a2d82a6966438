"""wastelens train and wastelens optimise"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import following, options
from wastelens.cli.connection import connect
from wastelens.cli.named_sets import is_stored

if TYPE_CHECKING:
    from wastelens.v1.training_pb2 import Schedule, TrainRequest


def _schedule_options(command: options.Command) -> options.Command:
    for option in (
        click.option("--seed", type=options.WHOLE),
        click.option(
            "--side", "input_side", type=options.WHOLE, help="The input's long side, in pixels."
        ),
        click.option("--batch-size", type=options.WHOLE, help="[default: 16]"),
        click.option(
            "--patience",
            type=options.WHOLE,
            help="Stop after this many of the 20 checks with no gain; never if 0.  [default: 8]",
        ),
        click.option(
            "--steps", type=options.WHOLE, help="A budget in steps, for a repeatable result."
        ),
        click.option("--minutes", type=float, help="How long a detector trains.  [default: 10]"),
    ):
        command = option(command)
    return command


def _schedule(given: dict[str, Any]) -> "Schedule":
    from wastelens.v1.training_pb2 import Schedule

    return Schedule(**given)


def _set_design(request: "TrainRequest", network: str, switches: tuple[str, ...]) -> None:
    design = getattr(request, network.replace("-", "_"))
    design.SetInParent()
    fields = design.DESCRIPTOR.fields_by_name
    for switch in switches:
        name, _, value = switch.partition("=")
        if not value or (field := fields.get(name.replace("-", "_"))) is None:
            known = ", ".join(name.replace("_", "-") for name in fields) or "none"
            raise click.UsageError(f"--switch takes NAME=VALUE, and {network} has: {known}")
        is_flag = field.type == field.TYPE_BOOL
        setattr(design, field.name, click.BOOL.convert(value, None, None) if is_flag else value)


@click.command()
@click.argument("dataset")
@click.option(
    "--from", "parent", metavar="VERSION", help="Fine-tune this, not the shipped detector."
)
@click.option(
    "--network",
    type=click.Choice(["mobile", "yolo-ec", "mrs-yolo"]),
    help="Train a new detector of this kind.",
)
@click.option("--switch", "switches", multiple=True, metavar="NAME=VALUE", help="For --network.")
@click.option(
    "--recipe",
    type=click.Choice(["default-models", "incepx", "inception-efficientnet", "dinov2-tuned"]),
    help="default-models trains the shipped models; the others an ensemble on class folders.",
)
@click.option(
    "--member",
    "members",
    multiple=True,
    type=(str, click.IntRange(32, 1024), click.IntRange(0)),
    metavar="TIMM_NAME SIDE EPOCHS",
    help="In place of a recipe: one ensemble member, fine-tuned unless EPOCHS is 0. Repeat it.",
)
@_schedule_options
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="For a folder's checkpoints and bundle, which is then not registered.",
)
@following.detach
@options.as_json
@options.server
@options.data_dir
def train(
    dataset: str,
    parent: str | None,
    network: str | None,
    switches: tuple[str, ...],
    recipe: str | None,
    members: tuple[tuple[str, int, int], ...],
    out: Path | None,
    detach: bool,
    as_json: bool,
    server: str | None,
    data_dir: Path | None,
    **schedule: Any,
) -> None:
    """Train a detector on boxes, or a classifier on class folders. Run it again to resume.

    DATASET is the name of an imported data set, which trains as a job, or a folder or zip, which
    trains in this process. Where both exist, write ./NAME for the folder.
    """
    from wastelens.cli import train_here
    from wastelens.v1.training_pb2 import TrainRequest

    if sum(map(bool, (parent, network, recipe, members))) > 1:
        raise click.UsageError("give only one of --from, --network, --recipe and --member")
    if switches and not network:
        raise click.UsageError("--switch is for --network")
    request = TrainRequest(dataset_version=dataset, schedule=_schedule(schedule))
    if network:
        _set_design(request, network, switches)
    elif parent:
        request.parent_version = parent
    elif recipe:
        request.classifier_recipe = recipe

    only_here = bool(out or members or recipe == "default-models")
    if not only_here and is_stored(dataset, server, data_dir):
        with connect(server, following.SERVICES, data_dir=data_dir) as client:
            following.started(client, client.train(request), server, detach, as_json)
        return
    if not Path(dataset).exists():
        hint = ": --out, --member and default-models need one" * only_here
        raise click.UsageError(f"there is no folder {dataset}{hint}")
    if server or as_json:
        raise click.UsageError(
            f"--server and --json are for jobs: run `wastelens dataset import {dataset}` first"
        )
    train_here.run(request, members, out, data_dir)


@click.command()
@click.argument("version")
@click.option("--int8", is_flag=True, help="Quantise its convolutions.")
@click.option("--prune", type=float, metavar="SHARE", help="Drop this share of its inner channels.")
@click.option("--dataset", default="", metavar="NAME", help="Not the one that it was trained on.")
@_schedule_options
@following.detach
@options.as_json
@options.server
@options.data_dir
def optimise(
    version: str,
    int8: bool,
    prune: float | None,
    dataset: str,
    detach: bool,
    as_json: bool,
    server: str | None,
    data_dir: Path | None,
    **schedule: Any,
) -> None:
    """Register a smaller copy of a detector, unless its mAP50 on valid drops by over a point.

    VERSION is from `wastelens model list`, or is shipped-detector.
    """
    from wastelens.v1.training_pb2 import OptimiseRequest

    if int8 == (prune is not None):
        raise click.UsageError("give either --int8 or --prune; to have both, prune first")
    request = OptimiseRequest(
        model_version="" if version == "shipped-detector" else version,
        dataset_version=dataset,
        schedule=_schedule(schedule),
    )
    if prune is None:
        request.int8 = True
    else:
        request.pruned_share = prune
    with connect(server, following.SERVICES, data_dir=data_dir) as client:
        following.started(client, client.optimise(request), server, detach, as_json)
