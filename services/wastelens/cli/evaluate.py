"""wastelens evaluate"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from wastelens.cli import options
from wastelens.cli.bars import progress_bar
from wastelens.cli.connection import connect
from wastelens.cli.tables import print_json, print_line, print_table

if TYPE_CHECKING:
    from wastelens.v1.evaluation_pb2 import Evaluation


def _contender(text: str) -> str | Path:
    if Path(text, "record.json").is_file():
        raise click.UsageError(f"{text} is a bundle: register it with `wastelens model add {text}`")
    return Path(text) if text.lower().endswith(".json") else text


@click.command()
@click.argument("model", default="detector")
@click.option("--dataset", default="", metavar="NAME", help="Not the site's valid set.")
@click.option(
    "--split",
    type=click.Choice(["train", "valid", "test"]),
    help="[default: valid; for a GAN, train]",
)
@click.option("--against", multiple=True, metavar="MODEL", help="Not the model in service.")
@click.option("--profile", type=click.Choice(["fast", "accurate"]), help="Not both.")
@click.option("--rules", "rule_set", metavar="NAME|FILE", help="In place of the site's rules.")
@click.option("--rename", multiple=True, metavar="CLASS=NAME", help="What models call a class.")
@click.option(
    "--robustness",
    type=click.IntRange(0, 10**6),
    metavar="PHOTOS",
    help="How many to score again, damaged.  [default: 100]",
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="From which a results file's items count as listed.  [default: 0.25]",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="For the HTML report.  [default: evaluation-MODEL-DATASET-SPLIT.html]",
)
@options.as_json
@options.site
@options.server
@options.data_dir
def evaluate(
    model: str,
    dataset: str,
    split: str | None,
    against: tuple[str, ...],
    profile: Literal["fast", "accurate"] | None,
    rule_set: str | None,
    rename: tuple[str, ...],
    robustness: int | None,
    min_confidence: float | None,
    report: Path | None,
    as_json: bool,
    site_id: str,
    server: str | None,
    data_dir: Path | None,
) -> None:
    """Score a model on an imported data set, beside the model in service.

    \b
    MODEL is one of:
      a version from `wastelens model list`, a GAN's too
      detector, classifier                   the one in service
      shipped-detector, shipped-classifier
      FILE.json                              another tool's COCO results
    """

    from wastelens.learning.datasets.classes import parse_renames
    from wastelens.vision.rules import parse_rule_set, rule_set_text

    rules = rule_set_text(rule_set) if rule_set else ""
    if rule_set:
        parse_rule_set(rules)  # to the server, an empty file would mean the site's rules
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--report takes the name of an .html file")
    if report:
        report.parent.mkdir(parents=True, exist_ok=True)
    if "/" in dataset:
        raise click.UsageError(f"--dataset takes a name: run `wastelens dataset import {dataset}`")
    with (
        connect(server, ["storage", "evaluation"], data_dir=data_dir) as client,
        progress_bar("Scoring") as progress,
    ):
        result = client.evaluate(
            *map(_contender, (model, *against)),
            dataset=dataset,
            split=split or "",
            site_id=site_id,
            profile=profile,
            rule_set_toml=rules,
            renames=parse_renames(rename),
            robustness_photo_count=robustness,
            min_confidence=min_confidence,
            against_serving=not against,
            progress=progress,
        )
    html, result.html = result.html, ""
    if as_json:
        print_json(result, without="html")
    elif result.realism:
        _print_realism(result)
    else:
        _print(result)
        name = f"evaluation-{result.scores[0].model}-{result.dataset_version}-{result.split}"
        report = report or Path(re.sub(r"[^\w.@+-]", "_", name) + ".html")
    if report and html:
        report.write_text(html, "utf-8")
        click.echo(f"Report: {report}", err=as_json)


def _print_realism(result: "Evaluation") -> None:
    rows = [[one.model, f"{one.fid:.1f}", f"{one.inception_score:.2f}"] for one in result.realism]
    print_table(["", "FID", "Inception Score"], rows)
    print_line(
        f"{result.realism[0].sample_count} pictures each, against as many {result.split} photos"
        f" of {result.dataset_version}, with the weights {result.realism[0].inception_weights}."
        " Figures from other counts or weights do not compare."
    )


def _print(result: "Evaluation") -> None:
    from wastelens.evaluation.wording import headline, percent, title

    print_line(
        f"{result.photo_count} {result.split} photos of {result.dataset_version},"
        f" at the site {result.site_id}, in percent"
    )
    click.echo()
    print_table(["", *map(title, result.scores)], headline(result.scores))
    click.echo()
    first = result.scores[0]
    has_boxes = first.HasField("map")
    rows = [
        [one.name, str(one.label_count), percent(one, "precision"), percent(one, "recall")]
        + [percent(one.ap, "ap50")] * has_boxes
        for one in first.classes
    ]
    print_table([title(first), "labels", "precision", "recall"] + ["AP50"] * has_boxes, rows)
    click.echo()
    for line in (*(one.verdict for one in result.comparisons), *result.notes):
        print_line(line)
