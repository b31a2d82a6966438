"""Prediction-powered shares: the model's counts, less the mistakes that an audit finds in them.

Arrays are by slice: a category, say. Over the whole that an audit was drawn from, the estimate is
PPI++: the audit's mean, plus a tuned share of how far the model's mean over all pictures is from
its mean over the audited ones. A part of that whole, such as a day, has too few audits of its own.
Its distance from the whole is scaled back up by the inverse of the audit's confusion, since a model
that errs makes every real change look smaller.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from wastelens.vision.arrays import Floats, Indices

_Z = NormalDist().inv_cdf(0.975)
# Each slice starts with so many items that the model got right, which keeps rare ones stable.
_PRIOR_ITEMS = 2.0


@dataclass(frozen=True)
class Audit:
    seen: Floats  # (pictures, slices): what the model found
    true: Floats  # the same, as reviewed
    weights: Floats  # (pictures,), with a sum of 1
    clusters: Indices  # (pictures,): alike for one device and hour
    # Whether it was drawn evenly from the pictures that it corrects. If not, only its confusion
    # is used.
    is_representative: bool = True


@dataclass(frozen=True)
class Ratios:
    """Each is a sum of slices over another: (slices, ratios), of 0 and 1."""

    numerators: Floats
    denominators: Floats

    def of(self, totals: Floats) -> Floats:
        """NaN where there is nothing to divide by."""
        below = totals @ self.denominators
        return np.asarray(totals @ self.numerators / np.where(below > 0, below, np.nan))

    def moments(self, errors: Floats, others: Floats | None = None) -> Floats:
        """(3, len(errors), ratios): as in an Estimate, of errors with themselves or with others."""
        above, below = errors @ self.numerators, errors @ self.denominators
        others = errors if others is None else others
        top, bottom = others @ self.numerators, others @ self.denominators
        return np.stack([above * top, (above * bottom + below * top) / 2, below * bottom])


@dataclass
class Estimate:
    """For several rows. Those of different models add up."""

    totals: Floats  # (rows, slices)
    # (3, rows, ratios): each numerator's variance, its covariance with the denominator, and that
    # one's variance
    moments: Floats

    def intervals(self, ratios: Ratios) -> tuple[Floats, Floats, Floats]:
        totals = self.totals.clip(min=0)
        share, (above, both, below) = ratios.of(totals), self.moments
        variance = (above - 2 * share * both + share**2 * below).clip(min=0)
        reach = _Z * np.sqrt(variance) / np.maximum(totals @ ratios.denominators, 1e-9)
        return share, (share - reach).clip(0, 1), (share + reach).clip(0, 1)


def _centred(values: Floats, weights: Floats) -> Floats:
    return np.asarray(values - weights @ values)


def _trust(audit: Audit) -> float:
    """How much of the model's word lowers the variance most."""
    seen, true = (_centred(values, audit.weights) for values in (audit.seen, audit.true))
    agreement, spread = (audit.weights @ (seen * other).sum(1) for other in (true, seen))
    return float(np.clip(agreement / spread, 0, 1)) if spread else 1.0


def _item_sizes(audit: Audit) -> Floats:
    """For each slice about one item's worth, as a count or a mass."""
    both = np.concatenate([audit.seen, audit.true])
    present = both > 0
    usual = np.median(both[present]) if present.any() else 1.0
    return np.array(
        [np.median(v[p]) if p.any() else usual for v, p in zip(both.T, present.T, strict=True)]
    )


def estimate(audit: Audit, seen: Floats, pictures: Floats, ratios: Ratios) -> Estimate:
    """`seen` is the model's sums for each row, over that row's count of `pictures`."""
    count, weights, sizes = len(audit.weights), audit.weights, _item_sizes(audit)
    weighted, prior = audit.true.T * weights * count, np.diag(_PRIOR_ITEMS * sizes**2)
    spread = weighted @ audit.true + prior
    confusion = np.linalg.solve(spread, weighted @ audit.seen + prior)  # seen = true @ confusion
    undo = np.linalg.pinv(confusion)
    noise = audit.seen @ undo - audit.true

    audited = weights @ audit.seen
    if audit.is_representative:
        trust, centre = _trust(audit), seen.sum(0) / pictures.sum()
        anchor = weights @ audit.true + trust * (centre - audited)
        residuals, unseen_share = (
            audit.true - trust * audit.seen,
            max(0, 1 - count / pictures.sum()),
        )
        own_share = 1 - pictures / pictures.sum()
    else:
        centre, anchor, residuals, unseen_share = audited, weights @ audit.true, -noise, 1.0
        own_share = np.ones(len(pictures))
    distances = (seen - pictures[:, None] * centre) @ undo

    by_cluster = np.zeros((1 + audit.clusters.max(), len(sizes)))
    pulls = weights[:, None] * _centred(residuals, weights)
    np.add.at(by_cluster, audit.clusters, pulls)
    clusters = max(2, len(np.unique(audit.clusters)))
    # Few clusters give a variance that is too low and itself unsure: Student's t, nearly.
    widening = clusters / (clusters - 1) * (1 + 1.3 / (clusters - 1)) ** 2
    # An audit that met no mistake in a slice has not shown that there is none.
    unmet = np.diag(sizes) * (weights @ weights)
    of_anchor = widening * ratios.moments(by_cluster).sum(1) + ratios.moments(unmet).sum(1)
    leverage = np.linalg.solve(spread, distances.T).T @ weighted  # (rows, audited pictures)
    of_noise = leverage**2 + (pictures * own_share)[:, None] * weights
    moments = unseen_share * pictures[:, None] ** 2 * of_anchor[:, None]
    moments -= 2 * unseen_share * (pictures[:, None] * leverage) @ ratios.moments(pulls, noise)
    totals = pictures[:, None] * anchor + distances
    return Estimate(totals, moments + of_noise @ ratios.moments(noise))
