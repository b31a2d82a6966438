"""Finding photos that are copies of others, also when flipped, turned or stretched."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wastelens.vision.arrays import Floats, Mask
from wastelens.vision.decoding import decode
from wastelens.vision.resizing import resized

_SIDE = 24
_MIN_LIKENESS = 0.75  # copies score above 0.9, and other photos seldom above 0.6


def _fingerprints(paths: Sequence[Path]) -> Floats:  # (n, side, side)
    """Edges rather than brightness: items on the same backdrop all look alike by brightness."""
    greys = np.stack(
        [resized(decode(p.read_bytes(), 4 * _SIDE).pixels, _SIDE, _SIDE).mean(2) for p in paths]
    ).astype(np.float32)
    neighbours = greys[:, :-2, 1:-1] + greys[:, 2:, 1:-1] + greys[:, 1:-1, :-2] + greys[:, 1:-1, 2:]
    edges = greys[:, 1:-1, 1:-1] - neighbours / 4
    return np.asarray(edges / (np.linalg.norm(edges, axis=(1, 2), keepdims=True) + 1e-6))


def likeness(paths: Sequence[Path], originals: Sequence[Path]) -> Floats:
    """For each path, from 0 to 1, how like the closest original it is."""
    known, prints = _fingerprints(originals).reshape(len(originals), -1), _fingerprints(paths)
    poses = (
        np.rot90(side, turns, (1, 2)) for side in (prints, prints[:, ::-1]) for turns in range(4)
    )
    return np.max([(pose.reshape(len(paths), -1) @ known.T).max(1) for pose in poses], 0)  # type: ignore[no-any-return]


def copies_of(paths: Sequence[Path], originals: Sequence[Path]) -> Mask:
    return likeness(paths, originals) > _MIN_LIKENESS
