"""wastelens ablate and wastelens compare-augmentation"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli.connection import load_settings
from wastelens.cli.tables import print_line, print_table
from wastelens.cli.train_here import read_photos, training_errors

if TYPE_CHECKING:
    from wastelens.augmentation.making import Supplies

_DETECTOR_STEPS, _HEAD_STEPS = 800, 1200


def _experiment(out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        folder = click.Path(file_okay=False, path_type=Path)
        for option in (
            click.option(
                "--results",
                type=click.Path(dir_okay=False, path_type=Path),
                help="For the finished rows.  [default: a file in OUT]",
            ),
            click.option(
                "--out", default=out, show_default=True, type=folder, help="For the work."
            ),
            click.option("--rename", multiple=True, metavar="CLASS=NAME"),
            click.option(
                "--gan",
                type=click.Path(exists=True, file_okay=False, path_type=Path),
                help="A GAN's bundle, which adds the rows with its pictures.",
            ),
            click.argument("path", type=click.Path(exists=True, path_type=Path)),
        ):
            command = option(command)
        return command

    return decorate


@contextmanager
def _supplies(path: Path, gan: Path | None, rename: tuple[str, ...]) -> Iterator["Supplies"]:
    from wastelens.augmentation.making import Supplies
    from wastelens.learning.datasets.classes import parse_renames

    settings = load_settings()
    with training_errors(), read_photos(path, settings.cores, parse_renames(rename)) as dataset:
        yield Supplies(dataset, settings.detector, settings.cores, gan=gan)


@click.command()
@click.argument("paper", type=click.Choice(["yolo-ec", "mrs-yolo"]))
@_experiment("runs/ablations")
@click.option(
    "--cpu-minutes",
    default=10.0,
    show_default=True,
    type=click.FloatRange(0, 10**6, min_open=True),
    help="For each row, summed over the cores.",
)
@click.option("--side", default=256, show_default=True, help="The input's long side, in pixels.")
@click.option("--seed", default=0, type=click.IntRange(0))
def ablate(
    paper: str,
    path: Path,
    cpu_minutes: float,
    side: int,
    seed: int,
    out: Path,
    results: Path | None,
    **given: Any,
) -> None:
    """Run a paper's ablation table on the labelled photos in PATH. Run it again to resume."""
    if side < 64 or side % 32:
        raise click.UsageError("--side: expected a multiple of 32, from 64")
    with _supplies(path, **given) as supplies:
        from wastelens.experiments import ablations

        conditions = ablations.Conditions(
            data=path.resolve().name, cpu_minutes=cpu_minutes, input_side=side, seed=seed
        )
        results = results or out / f"{paper}.json"
        table = ablations.ablate(paper, supplies, conditions, out / paper, results)
    rows = [[name, *map(str, row.model_dump().values())] for name, row in table.rows.items()]
    print_table(["row", "images seen", "M weights", "GFLOPs", "valid mAP50", "test mAP50"], rows)


@click.command("compare-augmentation")
@_experiment("runs/augmentation")
@click.option(
    "--steps",
    type=click.IntRange(20, 10**7),
    help=f"For each row.  [default: {_DETECTOR_STEPS} for boxes, {_HEAD_STEPS} for class folders]",
)
@click.option(
    "--seeds", type=click.IntRange(1, 100), help="[default: 1 for boxes, 3 for class folders]"
)
def compare_augmentation(
    path: Path, steps: int | None, seeds: int | None, out: Path, results: Path | None, **given: Any
) -> None:
    """Find which made pictures help a model of the photos in PATH. Run it again to resume."""
    with _supplies(path, **given) as supplies:
        from wastelens.experiments import recipes
        from wastelens.experiments.classifier_trial import ClassifierTrial
        from wastelens.experiments.detector_trial import DetectorTrial

        name, dataset = path.resolve().name, supplies.dataset
        trial = (
            ClassifierTrial(name, supplies, out / name, steps or _HEAD_STEPS, seeds or 3)
            if dataset.has_class_labels
            else DetectorTrial(name, supplies, out / name, steps or _DETECTOR_STEPS, seeds or 1)
        )
        results = results or out / f"{name}.json"
        table = recipes.compare(trial, results, bool(supplies.gan), bool(dataset.photos_in("test")))
    rows = [
        [recipe, *map(_spread, row.valid.values()), _spread(row.test["model"]) if row.test else ""]
        for recipe, row in table.rows.items()
    ]
    members = list(table.rows["none"].valid)[:-1]
    print_table([table.conditions.measure, *members, "valid", "test"], rows)
    print_line(f"The best on valid is {recipes.best_of(table)}.")


def _spread(scores: list[float]) -> str:
    return f"{mean(scores):.1f}" + f" ({min(scores)} to {max(scores)})" * (len(scores) > 1)
