"""From a run's ledger to its scores."""

from collections import Counter

import numpy as np

from wastelens.evaluation.ledger import Ledger
from wastelens.learning.scores import coco_precision
from wastelens.v1 import evaluation_pb2 as messages
from wastelens.vision.arrays import Floats
from wastelens.vision.categories import NOT_WASTE
from wastelens.vision.rules import RuleSet

SIZES = ("small", "medium", "large")
_CONFIDENCE_BINS = 10


def measure(ledger: Ledger, rules: RuleSet) -> messages.Scores:
    count = len(ledger.classes)
    labelled = np.bincount(ledger.truth.label, minlength=count)
    listed = np.bincount(ledger.found.label[ledger.judged], minlength=count)
    right = np.bincount(ledger.found.label[ledger.right], minlength=count)
    classes = [
        messages.ClassScores(name=name, label_count=labels, **_rates(hits, said, labels))  # type: ignore[arg-type]
        for name, hits, said, labels in zip(ledger.classes, right, listed, labelled, strict=True)
        if labels or said
    ]
    empty = [
        reply for case, reply in zip(ledger.cases, ledger.replies, strict=True) if case.is_empty
    ]
    alarms = [(np.array(r.found.categories, str)[r.listed] != NOT_WASTE).any() for r in empty]
    scores = messages.Scores(
        accuracy=None if ledger.has_boxes else _share(right.sum(), labelled.sum()),
        macro_f1=_share(sum(one.f1 for one in classes), ledger.labelled_count),
        classes=classes,
        confusion=_confusion(ledger, [one.name for one in classes]),
        reliability=_reliability(ledger),
        binning=_binning(ledger, rules),
        empty_photo_count=len(empty),
        false_alarm_rate=_share(sum(alarms), len(empty)),
        **_rates(right.sum(), listed.sum(), labelled.sum()),  # type: ignore[arg-type]
    )
    if ledger.has_boxes and ledger.labelled_count:
        _add_average_precision(scores, ledger)
    return scores


def main_score(scores: messages.Scores) -> float:
    return scores.map.ap50 if scores.HasField("map") else scores.accuracy


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _rates(right: int, listed: int, labelled: int) -> dict[str, float | None]:
    return {
        "precision": _share(right, listed),
        "recall": _share(right, labelled),
        "f1": _share(2 * right, listed + labelled) if labelled else None,
    }


def _add_average_precision(scores: messages.Scores, ledger: Ledger) -> None:
    precision = coco_precision(
        [case.truth for case in ledger.cases],
        [reply.found for reply in ledger.replies],
        ledger.classes[: ledger.labelled_count],
        [case.crowds for case in ledger.cases],
    )
    scores.map.CopyFrom(_average(precision))
    for number, one in enumerate(scores.classes[: ledger.labelled_count]):
        one.ap.CopyFrom(_average(precision[:, :, [number]]))
        one.precision_curve.extend(precision[0, :, number, 0].tolist())
    ap50 = precision[0, :, :, 0].mean(0)
    spread = messages.Spread(standard_deviation=ap50.std(), lowest=ap50.min(), highest=ap50.max())
    scores.ap50_spread.CopyFrom(spread)


def _average(precision: Floats) -> messages.AveragePrecision:
    sized = {size: precision[..., column] for column, size in enumerate(SIZES, 1)}
    sized = {size: values for size, values in sized.items() if not np.isnan(values).all()}
    return messages.AveragePrecision(
        ap50=precision[0, ..., 0].mean(),
        ap50_95=precision[..., 0].mean(),
        ap50_by_size={size: float(np.nanmean(values[0])) for size, values in sized.items()},
        ap50_95_by_size={size: float(np.nanmean(values)) for size, values in sized.items()},
    )


def _confusion(ledger: Ledger, shown: list[str]) -> messages.Confusion:
    names, labels = [*ledger.classes, ""], np.append(ledger.truth.label, -1)
    placed, found = ledger.placed[ledger.judged], ledger.found.label[ledger.judged]
    counts = Counter(zip(labels[placed].tolist(), found.tolist(), strict=True))
    missed = np.delete(ledger.truth.label, placed[placed >= 0])
    counts.update((label, -1) for label in missed.tolist())
    cells = [
        messages.Confusion.Cell(labelled=names[label], found=names[said], count=count)
        for (label, said), count in sorted(counts.items())
    ]
    return messages.Confusion(classes=shown, cells=cells)


def _reliability(ledger: Ledger) -> messages.Reliability | None:
    confidence, right = ledger.found.confidence[ledger.judged], ledger.right[ledger.judged]
    places = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    bins = [
        messages.Reliability.Bin(
            confidence=confidence[rows].mean(), share_right=right[rows].mean(), count=rows.sum()
        )
        for rows in (places == place for place in np.unique(places))
    ]
    error = sum(b.count / len(right) * abs(b.confidence - b.share_right) for b in bins)
    return messages.Reliability(bins=bins, expected_calibration_error=error) if bins else None


def _binning(ledger: Ledger, rules: RuleSet) -> messages.Binning | None:
    """Labels have no grades, so an item's own grade is taken as right."""
    streams = [stream for reply in ledger.replies for stream in reply.streams]
    grades = [grade for reply in ledger.replies for grade in reply.grades]
    rows = np.flatnonzero(ledger.placed >= 0)
    names = [ledger.classes[label] for label in ledger.truth.label[ledger.placed[rows]].tolist()]
    pairs = [
        (streams[row], rules.stream_of(name, grades[row]))
        for row, name in zip(rows.tolist(), names, strict=True)
        if rules.names(name)
    ]
    if not pairs:
        return None
    return messages.Binning(
        item_count=len(pairs),
        wrong_bin_rate=sum(given not in ("", due) for given, due in pairs) / len(pairs),
        unsure_rate=sum(not given for given, _ in pairs) / len(pairs),
    )
