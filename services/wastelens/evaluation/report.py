"""The HTML report: one file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from wastelens.evaluation.cases import encoded
from wastelens.evaluation.ledger import Ledger
from wastelens.evaluation.measures import SIZES
from wastelens.evaluation.wording import headline, percent, title
from wastelens.v1.evaluation_pb2 import Evaluation
from wastelens.vision.resizing import fitted

_MISTAKES_SHOWN, _PICTURE_SIDE, _MAX_MARKS = 12, 420, 40
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#777", "#8c6d31")


@dataclass(frozen=True)
class Mark:
    kind: str  # right, wrong or missed
    xyxy: list[float]  # in the pixels of the picture shown
    text: str


@dataclass(frozen=True)
class Mistake:
    name: str
    jpeg_base64: str
    width: int
    height: int
    marks: list[Mark]
    caption: str


def html_report(evaluation: Evaluation, ledgers: Sequence[Ledger]) -> str:
    """`ledgers` go with the evaluation's scores."""
    pages = Environment(
        loader=PackageLoader("wastelens.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals |= {"percent": percent, "title": title, "colours": _COLOURS}
    return pages.get_template("report.html").render(
        evaluation=evaluation,
        headline=headline(evaluation.scores),
        sizes=SIZES,
        mistakes=[worst_mistakes(ledger) for ledger in ledgers],
    )


def worst_mistakes(ledger: Ledger) -> list[Mistake]:
    """Half are the most confident wrong items, and half the photos that lose most labels."""
    wrong, count = ledger.judged & ~ledger.right, len(ledger.cases)
    missed = np.ones(len(ledger.truth), bool)
    missed[ledger.placed[ledger.placed >= 0]] = False
    boldest = np.zeros(count)
    np.maximum.at(boldest, ledger.found.case[wrong], ledger.found.confidence[wrong])
    lost = np.bincount(ledger.truth.case[missed], minlength=count)
    lost = lost / (np.diff(ledger.truth_starts) + 1)
    ranked = [
        [number for number in np.argsort(-badness, kind="stable").tolist() if badness[number]]
        for badness in (boldest, lost)
    ]
    half = _MISTAKES_SHOWN // 2
    chosen = dict.fromkeys([*ranked[0][:half], *ranked[1][:half], *ranked[0], *ranked[1]])
    return [_mistake(ledger, number) for number in list(chosen)[:_MISTAKES_SHOWN]]


def _mistake(ledger: Ledger, number: int) -> Mistake:
    case, found = ledger.cases[number], ledger.replies[number].found
    pixels = fitted(case.pixels(), _PICTURE_SIDE, 1)
    zoom, marks, faults = pixels.shape[1] / case.width, [], []
    rows = np.arange(*ledger.found_starts[number : number + 2])
    for place, row in enumerate(rows):
        if ledger.judged[row]:
            text = f"{found.categories[place]} {found.confidence[place]:.0%}"
            kind = "right" if ledger.right[row] else "wrong"
            marks.append(Mark(kind, (zoom * found.xyxy[place]).round().tolist(), text))
            if kind == "wrong":
                label = ledger.placed[row]
                truth = (
                    ledger.classes[ledger.truth.label[label]] if label >= 0 else "no matching label"
                )
                faults.append(f"{text} on {truth}")
    for place, name in enumerate(case.truth.categories):
        if ledger.truth_starts[number] + place not in ledger.placed[rows]:
            marks.append(Mark("missed", (zoom * case.truth.xyxy[place]).round().tolist(), name))
            faults.append(f"missed {name}")
    return Mistake(
        case.name,
        base64.b64encode(encoded(pixels, "JPEG", quality=75)).decode(),
        pixels.shape[1],
        pixels.shape[0],
        marks[:_MAX_MARKS] if ledger.has_boxes else [],
        "; ".join(faults[:3]) + f"; {len(faults) - 3} more" * (len(faults) > 3),
    )
