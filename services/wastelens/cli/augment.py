"""wastelens augment"""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import following, options
from wastelens.cli.bars import progress_bar
from wastelens.cli.connection import connect, load_settings
from wastelens.cli.named_sets import check_is_for_a_folder, is_stored
from wastelens.cli.tables import print_line

if TYPE_CHECKING:
    from wastelens.client import Client
    from wastelens.learning.formats import Dataset
    from wastelens.v1.augmentation_pb2 import AugmentRequest

_PREVIEWED = 200


def _save_sheet(made: "Dataset", sheet: Path | None) -> None:
    from wastelens.learning.datasets.sheet import contact_sheet
    from wastelens.learning.datasets.survey import survey

    if made.photos:
        sheet = sheet or Path(tempfile.mkdtemp(prefix="wastelens-"), "made.png")
        some = made.photos[:: 1 + len(made.photos) // _PREVIEWED]
        contact_sheet(survey(replace(made, photos=some))).save(sheet)
        click.echo(f"Look at the made pictures in {sheet}", err=True)


def _augment_folder(request: "AugmentRequest", out: Path, sheet: Path | None) -> None:
    from wastelens.augmentation.making import Supplies, make_pictures
    from wastelens.augmentation.orders import AugmentOrder
    from wastelens.learning.datasets.reading import open_dataset
    from wastelens.learning.datasets.writing import check_is_free, write_dataset

    order, settings = AugmentOrder.of(request), load_settings()
    check_is_free(out)
    with ExitStack() as stack:
        found = stack.enter_context(open_dataset(Path(request.dataset_version)))
        supplies = Supplies(found, settings.detector, settings.cores)
        if request.backgrounds_version:
            empty = stack.enter_context(open_dataset(Path(request.backgrounds_version)))
            supplies = replace(supplies, backgrounds=empty)
        if request.gan_version:
            supplies = replace(supplies, gan=Path(request.gan_version))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wastelens-")))
        with progress_bar("Making pictures") as bar:
            pairs = make_pictures(
                order, supplies, scratch, lambda _, share: bar(round(100 * share), 100)
            )
            made = [photo for photo, _ in pairs]
        write_dataset(replace(found, photos=[*found.photos, *made]), found.format, out)
        print_line(f"Wrote {len(found.photos)} photos and {len(made)} made pictures to {out}.")
        _save_sheet(replace(found, photos=made), sheet)


def _deliver(
    client: "Client", version: str, parent: str, out: Path | None, sheet: Path | None
) -> None:
    from wastelens.learning.datasets.stored import unpacked
    from wastelens.learning.datasets.writing import write_dataset

    stored = client.dataset(version)
    old = {image.picture_id for image in client.read_dataset(parent, "train", with_content=False)}
    made = [i for i in client.read_dataset(version, "train", False) if i.picture_id not in old]
    made = made[:: 1 + len(made) // _PREVIEWED]
    for image in made:
        image.content = client.read_picture(image.picture_id)
    with tempfile.TemporaryDirectory(prefix="wastelens-") as scratch:
        _save_sheet(unpacked(stored, made, Path(scratch)), sheet)
        if out:
            whole = unpacked(stored, client.read_dataset(version), Path(scratch))
            write_dataset(whole, "yolo" if stored.box_count else "folders", out)


@click.command()
@click.argument("dataset")
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice(["classical", "pasted", "gan"]),
    help="May be repeated, for a mix.  [default: classical]",
)
@click.option(
    "--balance", type=options.WHOLE, metavar="N", help="Fill each class up to N labels in train."
)
@click.option(
    "--count", type=options.WHOLE, metavar="N", help="Make N.  [default: as many as train has]"
)
@click.option(
    "--backgrounds", "backgrounds_version", metavar="NAME|DIR", help="Empty scenes to paste on."
)
@click.option("--gan", "gan_version", metavar="VERSION|DIR", help="From `wastelens train-gan`.")
@click.option(
    "--side", "long_side", type=options.WHOLE, help="The long side at most.  [default: 640]"
)
@click.option("--seed", type=options.WHOLE)
@click.option(
    "--out", type=click.Path(path_type=Path), help="Write the whole set to a new folder or zip."
)
@click.option("--sheet", type=click.Path(dir_okay=False, path_type=Path), help="For the preview.")
@following.detach
@options.server
@options.data_dir
def augment(
    dataset: str,
    methods: tuple[str, ...],
    out: Path | None,
    sheet: Path | None,
    detach: bool,
    server: str | None,
    data_dir: Path | None,
    **given: Any,
) -> None:
    """Make more training pictures from a data set's own. Valid and test stay as they are.

    DATASET is the name of an imported data set, which gets a new version, or a folder or zip,
    which needs --out.
    """
    from wastelens.learning.datasets.writing import check_is_free
    from wastelens.v1.augmentation_pb2 import AugmentMethod, AugmentRequest

    if None not in (given["balance"], given["count"]):
        raise click.UsageError("give either --balance or --count")
    values = [AugmentMethod.Value(f"AUGMENT_METHOD_{name.upper()}") for name in methods]
    request = AugmentRequest(dataset_version=dataset, methods=values, **given)
    if not is_stored(dataset, server, data_dir):
        _augment_folder(request, check_is_for_a_folder(dataset, out, server, detach), sheet)
        return
    if detach and out:
        raise click.UsageError("--detach takes no --out")
    if out:
        check_is_free(out)
    with connect(server, following.FOR_AUGMENTING, data_dir=data_dir) as client:
        request.dataset_version = client.dataset(dataset).version
        job = client.augment(request)
        following.started(client, job, server, detach, as_json=False)
        if not detach:
            _deliver(
                client, client.job(job.job_id).result.version, request.dataset_version, out, sheet
            )
