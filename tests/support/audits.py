"""A city whose true waste is known, seen by a model that is right three times in four."""

from dataclasses import dataclass

import numpy as np

from wastelens.analytics.correction import Audit, Ratios, estimate

SHARES = np.array([0.30, 0.20, 0.12, 0.08, 0.10, 0.20])
# It takes much for the first category, and misses much of the last.
CONFUSION = np.array(
    [
        [0.90, 0.03, 0.01, 0.02, 0.02, 0.02],
        [0.15, 0.75, 0.06, 0.01, 0.01, 0.02],
        [0.08, 0.20, 0.68, 0.01, 0.01, 0.02],
        [0.28, 0.02, 0.01, 0.62, 0.05, 0.02],
        [0.18, 0.02, 0.01, 0.03, 0.74, 0.02],
        [0.22, 0.10, 0.03, 0.02, 0.02, 0.61],
    ]
)
RATIOS = Ratios(np.eye(6), np.ones((6, 6)))


@dataclass
class City:
    true: np.ndarray  # (pictures, categories)
    seen: np.ndarray
    hour: np.ndarray  # of one device

    @classmethod
    def drawn(cls, rng, hours=1000, pictures_an_hour=20, items_a_picture=1.0, shares=SHARES):
        """Each device and hour has a mix of its own, and better or worse light."""
        hour = np.repeat(np.arange(hours), pictures_an_hour)
        counts = 1 + rng.poisson(items_a_picture - 1, len(hour))
        true = rng.multinomial(counts, rng.dirichlet(8 * shares, hours)[hour])
        confusions = np.eye(6) + rng.uniform(0.2, 1.8, (hours, 1, 1)) * (CONFUSION - np.eye(6))
        return cls(true, rng.multinomial(true, confusions[hour]).sum(1), hour)

    def audit(self, rng, count=300, in_runs_of=1):
        starts = rng.choice(len(self.hour) // in_runs_of, count // in_runs_of, replace=False)
        rows = (starts[:, None] * in_runs_of + np.arange(in_runs_of)).ravel()
        return Audit(self.seen[rows], self.true[rows], np.full(count, 1 / count), self.hour[rows])


def shares_of(counts):
    return counts.sum(0) / counts.sum()


def trial(runs, seed, in_runs_of=1, **city):
    """How often the intervals hold the truth, and the mean error of raw and corrected shares."""
    rng, held, raw, corrected = np.random.default_rng(seed), [], [], []
    for run in range(runs):
        if run % 20 == 0:
            one = City.drawn(rng, **city)
            truth, sums = shares_of(one.true), one.seen.sum(0, keepdims=True)
        audit = one.audit(rng, in_runs_of=in_runs_of)
        share, low, high = estimate(audit, sums, np.array([len(one.hour)]), RATIOS).intervals(
            RATIOS
        )
        held.append((low <= truth) & (truth <= high))
        raw.append(abs(shares_of(one.seen) - truth))
        corrected.append(abs(share - truth))
    return np.mean(held), np.mean(raw), np.mean(corrected)
