"""How much of the difference between two models may be down to the choice of photos."""

from collections.abc import Callable

import numpy as np

from wastelens.evaluation.ledger import Ledger
from wastelens.v1.evaluation_pb2 import Comparison
from wastelens.vision.arrays import Floats, Indices, Mask

_RESAMPLES = 1000
_NUMBERS_AT_ONCE = 2_000_000
_IOUS, _RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
_COCO_MAX_ITEMS = 100  # of one class in one photo

# From how often each case is drawn, (resamples, cases), to each measure's values, (resamples,).
Scorer = Callable[[Floats], dict[str, Floats]]


def compare(first: Ledger, second: Ledger) -> list[Comparison]:
    """Both are scored on the same draws of whole photos, so what is hard for both cancels out."""
    if not first.labelled_count:
        return []
    scorers = [scorer(first), scorer(second)]
    photos = np.unique([case.photo for case in first.cases], return_inverse=True)[1]
    count, rng = photos.max() + 1, np.random.default_rng(0)
    at_once = max(1, _NUMBERS_AT_ONCE // max(len(first.found), len(second.found), len(photos)))
    own, other = (score(np.ones((1, len(photos)))) for score in scorers)
    gaps: dict[str, list[float]] = {name: [] for name in own}
    for start in range(0, _RESAMPLES, at_once):
        draws = rng.multinomial(count, [1 / count] * count, min(at_once, _RESAMPLES - start))
        ours, theirs = (score(draws[:, photos].astype(float)) for score in scorers)
        for name in gaps:
            gaps[name] += (ours[name] - theirs[name]).tolist()
    intervals = {name: np.nanpercentile(values, [2.5, 97.5]) for name, values in gaps.items()}
    return [
        Comparison(measure=name, score=own[name][0], other_score=other[name][0], low=low, high=high)
        for name, (low, high) in intervals.items()
    ]


def scorer(ledger: Ledger) -> Scorer:
    return _box_scorer(ledger) if ledger.has_boxes else _label_scorer(ledger)


def _mean_where(values: Floats, present: Floats) -> Floats:
    """Over the last axis: the classes that a draw has labels of. NaN if it has none."""
    counts = (present > 0).sum(-1)
    return np.asarray(np.where(present > 0, values, 0).sum(-1) / np.where(counts, counts, np.nan))


def _counts(weights: Floats, cases: Floats, labels: Floats, ledger: Ledger) -> Floats:
    """(resamples, labelled classes)"""
    columns = [weights[:, cases[labels == n]].sum(1) for n in range(ledger.labelled_count)]
    return np.stack(columns, 1)


def _label_scorer(ledger: Ledger) -> Scorer:
    def score(weights: Floats) -> dict[str, Floats]:
        labelled = _counts(weights, ledger.truth.case, ledger.truth.label, ledger)
        right, listed = (
            _counts(weights, ledger.found.case[rows], ledger.found.label[rows], ledger)
            for rows in (ledger.right, ledger.judged)
        )
        f1 = 2 * right / np.maximum(listed + labelled, 1)
        return {"accuracy": right.sum(1) / labelled.sum(1), "macro_f1": _mean_where(f1, labelled)}

    return score


def _box_scorer(ledger: Ledger) -> Scorer:
    """COCO's AP with a weight for each photo. Matching is done once, since no draw changes it."""
    found = ledger.found
    order = np.lexsort((-found.confidence, found.case, found.label))
    groups = (found.label * len(ledger.cases) + found.case)[order]
    kept = np.zeros(len(found), bool)
    kept[order] = np.arange(len(order)) - np.searchsorted(groups, groups) < _COCO_MAX_ITEMS
    right = np.array([ledger.claims(kept, True, iou) >= 0 for iou in _IOUS])
    counted = right | (ledger.in_crowd < _IOUS[:, None])
    ranked = np.argsort(-found.confidence, kind="stable")
    by_class = [ranked[(kept & (found.label == n))[ranked]] for n in range(ledger.labelled_count)]
    places = [list(map(_places, right[:, rows], counted[:, rows])) for rows in by_class]
    hits_by_case, said_by_case = (
        np.bincount(found.case[rows], minlength=len(ledger.cases))
        for rows in (ledger.right, ledger.judged)
    )

    def score(weights: Floats) -> dict[str, Floats]:
        labelled = _counts(weights, ledger.truth.case, ledger.truth.label, ledger)
        f1 = 2 * weights @ hits_by_case / np.maximum(weights @ said_by_case + labelled.sum(1), 1)
        ap = np.zeros((len(_IOUS), *labelled.shape))
        for number, rows in enumerate(by_class):
            drawn = weights.take(found.case[rows], 1)
            all_so_far = drawn.cumsum(1)
            for level, (hits, ignored, ignored_before) in enumerate(places[number]):
                so_far = all_so_far.take(hits, 1)
                if len(ignored):
                    skipped = np.pad(drawn.take(ignored, 1).cumsum(1), ((0, 0), (1, 0)))
                    so_far -= skipped.take(ignored_before, 1)
                ap[level, :, number] = _area(drawn.take(hits, 1), so_far, labelled[:, number])
        return {
            "map50": _mean_where(ap[0], labelled),
            "map50_95": _mean_where(ap.mean(0), labelled),
            "f1": f1,
        }

    return score


def _places(right: Mask, counted: Mask) -> tuple[Indices, Indices, Indices]:
    """In a ranking: the hits, the items in crowds, and how many of those precede each hit."""
    hits, ignored = np.flatnonzero(right), np.flatnonzero(~counted)
    return hits, ignored, np.searchsorted(ignored, hits)


def _area(hits: Floats, found_so_far: Floats, labelled: Floats) -> Floats:
    """The mean of the best precision at or beyond each of COCO's recalls."""
    right_so_far = hits.cumsum(1)
    precision = right_so_far / np.maximum(found_so_far, 1)
    best = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
    reached = np.searchsorted(_RECALLS, right_so_far / np.maximum(labelled, 1)[:, None], "right")
    return np.asarray((best * np.diff(reached, prepend=0)).sum(1) / len(_RECALLS))
