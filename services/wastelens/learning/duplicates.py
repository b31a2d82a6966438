"""Finding photos that are copies of others, also when flipped, turned or stretched."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from wastelens.vision.arrays import Floats, Indices, Mask, Pixels
from wastelens.vision.decoding import decode
from wastelens.vision.resizing import resized

SIDE = 24
DECODED_SIDE = 4 * SIDE
_MIN_LIKENESS = 0.75  # copies score above 0.9, and other photos seldom above 0.6
# In grey levels. A fixed camera's frames are alike everywhere but where the items are.
_MAX_LOCAL_CHANGE = 24
_TABLES, _NEIGHBOURS, _BLOCK = 16, 2, 2048
_MAX_DIFFERING_BITS = 0.3 * 32 * _TABLES
# For each of the eight flips and turns, where each pixel comes from.
_GRID = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
_POSES = np.array([np.rot90(side, turns) for side in (_GRID, _GRID.T) for turns in range(4)])
# [a, b]: the pose in which the second photo meets the first as it is, if they meet in a and b.
_RELATIVE = np.array(
    [
        [[np.array_equal(pose.ravel()[a], b) for pose in _POSES].index(True) for b in _POSES]
        for a in _POSES
    ]
)


def thumbnail(pixels: Pixels) -> Pixels:  # (side, side), grey
    return np.asarray(resized(pixels, SIDE, SIDE).mean(2).round(), np.uint8)


def _posed(thumbnails: Pixels, poses: Indices | int) -> Pixels:
    flat = thumbnails.reshape(len(thumbnails), SIDE * SIDE)
    sources = _POSES[poses].reshape(-1, SIDE * SIDE)
    return np.take_along_axis(flat, sources, 1).reshape(thumbnails.shape)


def _fingerprints(thumbnails: Pixels) -> Floats:  # (n, (side - 2) ** 2)
    """Edges rather than brightness: items on the same backdrop all look alike by brightness."""
    greys = thumbnails.astype(np.float32)
    neighbours = greys[:, :-2, 1:-1] + greys[:, 2:, 1:-1] + greys[:, 1:-1, :-2] + greys[:, 1:-1, 2:]
    edges = (greys[:, 1:-1, 1:-1] - neighbours / 4).reshape(len(greys), (SIDE - 2) ** 2)
    return np.asarray(edges / (np.linalg.norm(edges, axis=1, keepdims=True) + 1e-6))


class Originals:
    def __init__(self, thumbnails: Sequence[Pixels]) -> None:
        self._known = _fingerprints(np.stack(thumbnails))

    def are_copied_by(self, thumbnails: Pixels) -> Mask:
        prints = (_fingerprints(_posed(thumbnails, pose)) for pose in range(8))
        return np.asarray(
            np.max([(one @ self._known.T).max(1) for one in prints], 0) > _MIN_LIKENESS
        )


def copies_of(paths: Sequence[Path], originals: Sequence[Path]) -> Mask:
    own, others = (
        [thumbnail(decode(path.read_bytes(), DECODED_SIDE).pixels) for path in some]
        for some in (paths, originals)
    )
    return Originals(others).are_copied_by(np.stack(own))


def near_duplicates(thumbnails: Pixels) -> Iterator[tuple[int, int]]:
    """Pairs of rows, enough to link each group of copies.

    Sorting by random-hyperplane hashes brings copies side by side, so that each photo is compared
    with a fixed number of others, however large the set.
    """
    if len(thumbnails) < 2:
        return
    hashes = _hashes(thumbnails)  # a row for each photo in each pose
    words, tried = hashes.view(np.uint64), np.empty(0, np.int64)
    for table in range(_TABLES):
        order = np.argsort(hashes[:, table].astype(np.uint64) << 32 | hashes[:, table - 1])
        ordered = words[order]
        for step in range(1, _NEIGHBOURS + 1):
            close = np.bitwise_count(ordered[step:] ^ ordered[:-step]).sum(1) < _MAX_DIFFERING_BITS
            first, second = np.sort([order[step:][close], order[:-step][close]], 0)
            relative = _RELATIVE[first % 8, second % 8]
            keys = (first // 8 * len(thumbnails) + second // 8) * 8 + relative
            keys = np.setdiff1d(keys[first // 8 != second // 8], tried)
            tried = np.concatenate([tried, keys])
            for start in range(0, len(keys), _BLOCK):
                pairs, poses = np.divmod(keys[start : start + _BLOCK], 8)
                rows, others = np.divmod(pairs, len(thumbnails))
                same = _alike(thumbnails[rows], _posed(thumbnails[others], poses))
                yield from zip(rows[same].tolist(), others[same].tolist(), strict=True)


def _hashes(thumbnails: Pixels) -> Indices:  # (8 n, tables), uint32
    planes = np.random.default_rng(0).standard_normal(((SIDE - 2) ** 2, 32 * _TABLES), np.float32)
    # Less what all photos share, or one camera's frames would all hash alike.
    shared = _fingerprints(thumbnails[:: 1 + len(thumbnails) // _BLOCK]).sum(0)
    shared /= min(_BLOCK, len(thumbnails)) + 16
    hashes = np.empty((len(thumbnails), 8, _TABLES), np.uint32)
    for start in range(0, len(thumbnails), _BLOCK):
        for pose in range(8):
            prints = _fingerprints(_posed(thumbnails[start : start + _BLOCK], pose)) - shared
            bits = np.packbits(prints @ planes > 0, axis=1)
            hashes[start : start + _BLOCK, pose] = bits.view(np.uint32)
    return hashes.reshape(-1, _TABLES)


def _alike(first: Pixels, second: Pixels) -> Mask:
    same_edges = (_fingerprints(first) * _fingerprints(second)).sum(1) > _MIN_LIKENESS
    one, other = (side - side.mean((1, 2), np.float32, keepdims=True) for side in (first, second))
    gain = np.clip((one.std((1, 2)) + 1) / (other.std((1, 2)) + 1), 0.5, 2)  # exposure may differ
    change = np.abs(one - gain[:, None, None] * other)
    # An edge that both have may have shifted a little, as in a burst of shots.
    change -= np.minimum(_local_contrast(first), _local_contrast(second)) / 2
    return np.asarray(same_edges & (change.max((1, 2)) < _MAX_LOCAL_CHANGE))


def _local_contrast(thumbnails: Pixels) -> Pixels:
    padded = np.pad(thumbnails, ((0, 0), (1, 1), (1, 1)), "edge")
    around = [padded[:, y : y + SIDE, x : x + SIDE] for y in range(3) for x in range(3)]
    return np.asarray(np.ptp(around, 0))
