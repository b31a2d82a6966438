"""The copies of photos inside a taught model, which teaching writes and an erase removes."""

import io
from collections.abc import Collection, Mapping, Sequence
from typing import IO, Any

import numpy as np

# The SHA-256 of the file that was taught, and its views as small JPEGs.
Photo = tuple[str, tuple[bytes, ...]]


def to_arrays(photos: Sequence[Photo]) -> dict[str, Any]:
    views = [view for _, views in photos for view in views]
    return {
        "picture_ids": [picture_id for picture_id, _ in photos],
        "views": np.frombuffer(b"".join(views), np.uint8),
        "view_ends": np.cumsum([len(view) for view in views]),
    }


def from_arrays(arrays: Mapping[str, Any]) -> list[Photo]:
    count = len(arrays["categories"])
    views = [part.tobytes() for part in np.split(arrays["views"], arrays["view_ends"][:-1])]
    each = len(views) // count
    # Models taught by 0.1.0 do not name their photos.
    ids = arrays["picture_ids"].tolist() if "picture_ids" in arrays else [""] * count
    return [(ids[n], tuple(views[n * each : (n + 1) * each])) for n in range(count)]


def without_photos(model: IO[bytes], picture_ids: Collection[str]) -> bytes:
    """Their views become empty. What was learnt from them stays, as in any trained model."""
    with np.load(model) as file:
        arrays = dict(file)
    photos = [
        ("", (b"",) * len(views)) if picture_id in picture_ids else (picture_id, views)
        for picture_id, views in from_arrays(arrays)
    ]
    buffer = io.BytesIO()
    np.savez(buffer, **arrays | to_arrays(photos))
    return buffer.getvalue()
