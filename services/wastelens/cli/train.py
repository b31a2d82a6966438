"""wastelens train"""

import os
from pathlib import Path

import click

from wastelens.cli.connection import load_settings

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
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
@click.option("--out", required=True, type=_FOLDER, help="For checkpoints and finished bundles.")
@click.option("--steps", type=click.IntRange(10), help="The detector's, for default-models.")
def train(
    data: Path,
    recipe: str | None,
    members: tuple[tuple[str, int, int], ...],
    out: Path,
    steps: int | None,
) -> None:
    """Train models on the photos in DATA. Run it again to resume."""
    if bool(recipe) == bool(members):
        raise click.UsageError("give either --recipe or --member")
    if steps and recipe != "default-models":
        raise click.UsageError("--steps is for --recipe default-models")
    # Spinning OpenMP threads crawl as soon as another program wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        from wastelens.training.default_models import STEPS, train_default_models
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"training needs {error.name}: in the checkout, run pip install '.[train]'"
        ) from None
    from wastelens.training.ensembles import MemberRecipe
    from wastelens.training.errors import TrainingError
    from wastelens.training.photo_classifiers import RECIPES, train_photo_classifier
    from wastelens.training.progress import show_progress

    show_progress()
    cores = load_settings().cores
    try:
        if recipe == "default-models":
            train_default_models(data.resolve(), out, steps or STEPS, cores)
            click.echo(f"Serve the detector with WASTELENS_DETECTOR={out / 'detector'}")
        else:
            own = [
                MemberRecipe(f"{number}-{Path(name).name}", name, side, epochs)
                for number, (name, side, epochs) in enumerate(members, 1)
            ]
            train_photo_classifier(RECIPES[recipe] if recipe else own, data, out, cores)
    except TrainingError as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Serve the classifier with WASTELENS_CLASSIFIER={out / 'classifier'}")
