"""wastelens detect"""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.tables import Table

if TYPE_CHECKING:
    from wastelens.client import Answer


@click.command()
@options.paths
@options.as_json
@options.profile
@click.option(
    "--min-confidence", type=click.FloatRange(0, 1), help="By default the model's own threshold."
)
@click.option(
    "--draw",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save copies with the boxes drawn in.",
)
@options.server
@options.site
@options.rules
@options.data_dir
def detect(
    paths: tuple[Path, ...],
    as_json: bool,
    profile: Literal["fast", "accurate"],
    min_confidence: float | None,
    draw: Path | None,
    server: str | None,
    site_id: str,
    **local: object,
) -> None:
    """Find the items in pictures or folders, and their bins.

    Without --server this needs no running server and records nothing.
    """
    from wastelens.cli.batch import answer_all, expand
    from wastelens.client.requests import image_bytes

    files, drawings = expand(paths), {}
    if draw:
        from wastelens.cli.drawing import drawing_paths, save_drawing

        drawings = drawing_paths(files, draw)
    files = list(drawings) or files
    services = ["detection", "classification"] if profile == "accurate" else ["detection"]
    widths = {"file": max(len(str(file)) for file in files), "decision": 26, "category": 10}
    table = Table(widths | {"confidence": 0, "stream": 20, "box": 0})
    with connect(server, services, **local) as client:

        def call(file: Path) -> "Answer":
            image = image_bytes(file)
            answer = client.detect(
                image, profile=profile, min_confidence=min_confidence, site_id=site_id
            )
            if draw:
                save_drawing(image, answer, drawings[file])
            return answer

        answer_all(files, call, None if as_json else table, _rows)


def _rows(answer: "Answer") -> list[list[str]]:
    decision = answer.decision
    verdict = decision.state + (f": {decision.stream}" if decision.stream else "")
    verdict += ", HAZARD" * decision.hazard + " (detector alone)" * answer.degraded
    rows = [
        [
            "" if number else verdict,
            item.category,
            f"{item.confidence:.2f}",
            item.stream + " (unsure)" * item.unsure,
            f"{item.box.left:.0f},{item.box.top:.0f},{item.box.right:.0f},{item.box.bottom:.0f}",
        ]
        for number, item in enumerate(answer.items)
    ]
    return rows or [[verdict]]
