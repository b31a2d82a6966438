"""Trainings that run in the command's own process: those on a folder."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wastelens.cli.bars import progress_bar
from wastelens.cli.connection import connect, load_settings
from wastelens.cli.following import print_result, progress_display

if TYPE_CHECKING:
    from wastelens.learning.formats import Dataset
    from wastelens.v1.training_pb2 import TrainRequest


@contextmanager
def training_errors() -> Iterator[None]:
    from wastelens.learning.environment import require_train_extra, train_in_this_process
    from wastelens.training.errors import TrainingError
    from wastelens.training.progress import show_progress

    require_train_extra("training", click.ClickException)
    train_in_this_process()
    show_progress()
    try:
        yield
    except TrainingError as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def read_photos(
    path: Path, cores: int, renames: Mapping[str, str] | None = None
) -> Iterator["Dataset"]:
    from wastelens.learning.datasets.preparing import Changes, prepare
    from wastelens.learning.datasets.reading import open_dataset

    with open_dataset(path) as found:
        with progress_bar("Reading photos") as progress:
            changes = Changes(renames or {}, keep_splits=bool(found.photos_in("valid")))
            prepared = prepare(found, changes, cores, progress)
        for note in prepared.notes:
            click.echo(note, err=True)
        yield prepared.dataset


def _default_models(request: "TrainRequest", out: Path) -> None:
    from wastelens.training.default_models import STEPS, train_default_models
    from wastelens.training.processes import is_under_torchrun
    from wastelens.training.recipe import DetectorRecipe

    if {field.name for field, _ in request.schedule.ListFields()} - {"steps"}:
        raise click.UsageError("default-models takes only --steps")
    if request.schedule.HasField("steps") and request.schedule.steps < 10:
        raise click.UsageError("--steps: expected at least 10")
    if is_under_torchrun():
        raise click.UsageError("default-models starts its own processes: run it without torchrun")
    recipe = DetectorRecipe(steps=request.schedule.steps or STEPS)
    train_default_models(
        Path(request.dataset_version).resolve(), out, recipe, load_settings().cores
    )
    for kind in ("detector", "classifier"):
        click.echo(f"Serve the {kind} with WASTELENS_{kind.upper()}={out / kind}")


def run(
    request: "TrainRequest",
    members: tuple[tuple[str, int, int], ...],
    out: Path | None,
    data_dir: Path | None,
) -> None:
    """Without `out`, the result is registered, and the run's folder goes once it is."""
    path, settings = Path(request.dataset_version), load_settings(data_dir=data_dir)
    name, parent = path.resolve().name.removesuffix(".zip"), request.parent_version
    with training_errors():
        if request.classifier_recipe == "default-models":
            return _default_models(request, out or Path("runs/default"))
        from wastelens.training.advice import notes_on
        from wastelens.training.members import MemberRecipe
        from wastelens.training.orders import Order, Workplace
        from wastelens.v1.jobs_pb2 import JobResult
        from wastelens.vision.bundles import load_record
        from wastelens.vision.rules import load_rule_set

        order = Order.of(request)
        order.members += tuple(
            MemberRecipe(f"{number}-{Path(backbone).name}", backbone, side, epochs)
            for number, (backbone, side, epochs) in enumerate(members, 1)
        )
        folder = out or settings.data_dir / "runs" / order.digest(f"{path.resolve()} {parent}")
        start = Path(parent) if parent else settings.detector
        if (start / "record.json").is_file():
            parent = ""
        else:
            with connect(None, ["storage"], data_dir=data_dir) as client:
                client.save_model(parent, start := folder / f"start-{os.environ.get('RANK', 0)}")
        place = Workplace(
            name=name, run=folder, start=start, classifier=settings.classifier, cores=settings.cores
        )
        with read_photos(path, settings.cores) as dataset, progress_display() as show:
            from wastelens.training.making import make

            made = make(order, dataset, place, lambda progress: show(progress.as_message()))
    if made is None:
        return None
    record = load_record(made)
    result = JobResult(scores=record.scores, notes=notes_on(record, load_rule_set(settings.rules)))
    if out:
        print_result(result)
        click.echo(f"Serve the {record.kind} with WASTELENS_{record.kind.upper()}={made}")
        return click.echo(f"Or register it with `wastelens model add {made}`.", err=True)
    with connect(None, ["storage"], data_dir=data_dir) as client:
        result.version = client.add_model(made, parent_version=parent).version
    shutil.rmtree(folder)
    return print_result(result)
