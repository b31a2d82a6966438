"""wastelens teach"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.tables import print_json, print_table

if TYPE_CHECKING:
    from wastelens.v1.classification_pb2 import TeachResponse

_LEARNT = 0.5


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.as_json
@options.server
@options.site
@options.data_dir
def teach(folder: Path, as_json: bool, server: str | None, site_id: str, **local: object) -> None:
    """Adapt a site's model to its own photos.

    FOLDER holds a folder for each category, old or new, with about ten photos of one item each.
    `wastelens model rollback` undoes it.
    """
    photos = _labelled_photos(folder)
    with connect(server, ["detection", "classification", "storage"], **local) as client:
        report = client.teach(photos, site_id)
    if as_json:
        print_json(report)
    else:
        _print_report(report)


def _labelled_photos(folder: Path) -> list[tuple[str, Path]]:
    from wastelens.client.requests import printable
    from wastelens.vision.files import image_files, is_hidden

    files = image_files(folder)
    if loose := [file for file in files if file.parent == folder]:
        raise click.ClickException(f"{loose[0]} is in no category's folder: move it into one")
    photos = [(file.relative_to(folder).parts[0], file) for file in files]
    categories = {
        path.name for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name)
    }
    if empty := sorted(categories - {category for category, _ in photos}):
        raise click.ClickException(f"{folder / empty[0]} has no photos: add some, or remove it")
    if not photos:
        raise click.ClickException(f"expected a folder of photos for each category in {folder}")
    return [(printable(category), file) for category, file in photos]


def _print_report(report: "TeachResponse") -> None:
    rows = [
        [
            c.category,
            str(c.photo_count),
            f"{c.accuracy_before:.0%}",
            f"{c.accuracy_after:.0%}",
            c.stream,
        ]
        for c in report.categories
    ]
    print_table(["category", "photos", "before", "after", "stream"], rows)
    click.echo(
        f"\nCross-validated accuracy: {report.accuracy_before:.0%} before,"
        f" {report.accuracy_after:.0%} after, on {report.photo_count} photos."
    )
    rate = f"a wrong-bin rate of {100 * report.wrong_bin_rate:g}%"
    if report.calibrated:
        click.echo(f"Holding {rate} leaves {report.unsure_share:.0%} of such items unsure.")
    else:
        click.echo(f"These photos are too few to promise {rate}.")
    if unruled := [category.category for category in report.categories if category.unruled]:
        click.echo(
            f"The site's rules do not name {', '.join(unruled)}, so such items go to the"
            " fallback. Add them to the rules, or teach the photos under a name that they have."
        )
    if poor := [c.category for c in report.categories if c.accuracy_after < _LEARNT]:
        click.echo(
            f"Not learnt: {', '.join(poor)}. Teach more photos, and also the categories that look"
            " like it. `wastelens model rollback` undoes this lesson."
        )
    click.echo(f"{report.model_version} is now in service.")
