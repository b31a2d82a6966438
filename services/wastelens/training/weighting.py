"""The members' weights and the ensemble's temperature, chosen on a validation split."""

import numpy as np

from wastelens.vision.arrays import Floats, Mask
from wastelens.vision.ensemble import combine

GRID_POINTS = 1000
# Accuracy moves in steps of one photo, so weights this close to the best count as tied.
_TIED_ACCURACY = 0.003


def weight_grid(member_count: int) -> Floats:  # (GRID_POINTS, members)
    """Evenly spaced for two members, and drawn evenly from all weightings for more."""
    if member_count == 2:
        first = np.linspace(0, 1, GRID_POINTS)
        return np.stack([first, 1 - first], 1)
    return np.random.default_rng(0).dirichlet(np.ones(member_count), GRID_POINTS)


def accuracy(probabilities: Floats, allowed: Mask) -> float:
    return float(allowed[np.arange(len(allowed)), probabilities.argmax(1)].mean())


def _surprise(probabilities: Floats, allowed: Mask) -> float:
    return float(-np.log((probabilities * allowed).sum(1) + 1e-9).mean())


def search_weights(votes: Floats, allowed: Mask) -> Floats:
    """`votes` is (members, n, labels). Of the most accurate weights, the best calibrated."""
    grid = weight_grid(len(votes))
    accuracies = np.array([accuracy(np.tensordot(weights, votes, 1), allowed) for weights in grid])
    tied = grid[accuracies >= accuracies.max() - _TIED_ACCURACY]
    return np.asarray(min(tied, key=lambda w: _surprise(np.tensordot(w, votes, 1), allowed)))


def fit_temperature(votes: Floats, weights: Floats, allowed: Mask) -> float:
    temperatures = np.geomspace(0.3, 3, 60)
    return float(min(temperatures, key=lambda t: _surprise(combine(votes, weights, t), allowed)))
