"""wastelens dataset check"""

import json
import tempfile
from pathlib import Path
from typing import Any

import click

from wastelens.cli import options
from wastelens.cli.bars import progress_bar
from wastelens.cli.connection import load_settings
from wastelens.cli.tables import print_line, print_table

FORMAT = click.Choice(["yolo", "coco", "voc", "folders"])
source = click.argument("path", type=click.Path(exists=True, path_type=Path))
source_format = click.option("--format", type=FORMAT, help="Only where several would fit.")
_MAX_SHOWN = 20


@click.command()
@source
@source_format
@click.option(
    "--sheet",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to save the contact sheet, in place of a temporary file.",
)
@options.as_json
def check(path: Path, format: str | None, sheet: Path | None, as_json: bool) -> None:
    """Report on the labelled photos in a folder or zip, and change nothing.

    PATH may hold YOLO, COCO, Pascal VOC or class folders. The exit status is 1 if it has errors.
    """
    from wastelens.learning.datasets.checking import summary
    from wastelens.learning.datasets.reading import open_dataset
    from wastelens.learning.datasets.sheet import contact_sheet
    from wastelens.learning.datasets.survey import survey

    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise click.UsageError("--sheet takes the name of a .jpg or .png file")
    if sheet and sheet.resolve().is_relative_to(path.resolve()):
        raise click.UsageError("--sheet would put a picture into the data set: save it elsewhere")
    with open_dataset(path, format) as found:
        with progress_bar("Reading photos") as progress:
            surveyed = survey(found, load_settings().cores, progress)
        report = summary(surveyed)
        if sheet or not as_json:
            sheet = sheet or Path(tempfile.mkdtemp(prefix="wastelens-"), "contact-sheet.jpg")
            sheet.parent.mkdir(parents=True, exist_ok=True)
            contact_sheet(surveyed).save(sheet, quality=88)
            report["contact_sheet"] = str(sheet)
    if as_json:
        click.echo(json.dumps(report))
    else:
        _print_check(report)
    if report["error_count"]:
        raise SystemExit(1)


def _print_check(report: dict[str, Any]) -> None:
    from wastelens.learning.formats import Problem

    print_line(
        f"{report['format']}: {report['image_count']} photos, {report['box_count']} boxes,"
        f" {len(report['classes'])} classes, {report['background_count']} photos without labels"
    )
    click.echo()
    total = max(1, sum(sum(counts.values()) for counts in report["classes"].values()))
    rows = [
        [str(number), name, *map(str, counts.values()), f"{sum(counts.values()) / total:.1%}"]
        for number, (name, counts) in enumerate(report["classes"].items())
    ]
    rows.append(["", "(photos)", *map(str, report["splits"].values()), ""])
    print_table(["#", "class", *report["splits"], "share"], rows)
    sizes = (f"{name} {width}x{height}" for name, (width, height) in report["image_sizes"].items())
    click.echo(f"\nPhotos: {', '.join(sizes)}")
    if report["box_count"]:
        click.echo(f"Boxes: {', '.join(f'{n} {size}' for size, n in report['box_sizes'].items())}")
    leaks = report["duplicates_across_splits"]
    click.echo(f"Copies: {report['duplicate_group_count']} groups, {len(leaks)} across splits")
    _print_some([" = ".join(group[:4]) + " = ..." * (len(group) > 4) for group in leaks])
    problems = [Problem(**fields) for fields in report["problems"]]
    for title, is_error in (("Errors", True), ("Remarks", False)):
        lines = [str(problem) for problem in problems if problem.is_error == is_error]
        click.echo(f"{title}: {len(lines)}")
        _print_some(lines)
    click.echo(f"Contact sheet: {report['contact_sheet']}")


def _print_some(lines: list[str]) -> None:
    for line in lines[:_MAX_SHOWN]:
        print_line(f"  {line}")
    if len(lines) > _MAX_SHOWN:
        click.echo(f"  and {len(lines) - _MAX_SHOWN} more, which --json lists")
