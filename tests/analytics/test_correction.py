import numpy as np
import pytest

from tests.support.audits import CONFUSION, RATIOS, SHARES, City, shares_of, trial
from wastelens.analytics.correction import Audit, estimate


@pytest.mark.parametrize("setting", [{}, {"items_a_picture": 2.5}, {"in_runs_of": 5}])
def test_intervals_hold_the_truth_and_the_error_is_halved(setting):
    assert pytest.approx(0.75, abs=0.005) == SHARES @ CONFUSION.diagonal()
    held, raw, corrected = trial(400, seed=1, **setting)
    assert 0.93 <= held <= 0.97
    assert corrected < raw / 2


def test_a_real_change_keeps_its_size():
    rng, later = np.random.default_rng(2), np.array([0.2, 0.2, 0.12, 0.08, 0.1, 0.3])
    days = City.drawn(rng), City.drawn(rng, shares=later)
    both = City(
        *(np.concatenate(pair) for pair in zip(*(vars(d).values() for d in days), strict=True))
    )
    truth, seen = (
        np.array([shares_of(d.true) for d in days]),
        np.array([d.seen.sum(0) for d in days]),
    )
    changes, held = [], []
    for _ in range(200):
        share, low, high = estimate(both.audit(rng), seen, seen.sum(1), RATIOS).intervals(RATIOS)
        changes.append(np.diff(share[:, -1]))
        held.append((low <= truth) & (truth <= high))
    assert np.diff(seen[:, -1] / seen.sum(1)) < 0.07
    assert np.mean(changes) == pytest.approx(np.diff(truth[:, -1])[0], abs=0.01)
    assert np.mean(held) > 0.92


def test_an_audit_from_another_time_lends_only_its_confusion():
    rng, later = np.random.default_rng(3), np.array([0.15, 0.2, 0.12, 0.08, 0.1, 0.35])
    then, now, held = City.drawn(rng), City.drawn(rng, shares=later), []
    seen, truth = now.seen.sum(0, keepdims=True), shares_of(now.true)
    for _ in range(200):
        audit = Audit(**vars(then.audit(rng)) | {"is_representative": False})
        _, low, high = estimate(audit, seen, seen.sum(1), RATIOS).intervals(RATIOS)
        held.append((low <= truth) & (truth <= high))
    assert np.mean(held) > 0.92


def test_a_flawless_audit_still_leaves_some_doubt():
    true = np.eye(6)[np.arange(60) % 5]
    audit = Audit(true, true, np.full(60, 1 / 60), np.arange(60))
    seen = 100 * true.sum(0, keepdims=True)
    share, _, high = estimate(audit, seen, seen.sum(1), RATIOS).intervals(RATIOS)
    assert share[0] == pytest.approx([0.2] * 5 + [0])
    assert 0.02 < high[0, 5] < 0.06
