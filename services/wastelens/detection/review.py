"""Which pictures are kept, and in what form. They can show people."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wastelens.v1.analytics_pb2 import KeptPicture, Observation
from wastelens.v1.pictures_pb2 import Picture, StorePictureRequest
from wastelens.v1.types_pb2 import Box
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats
from wastelens.vision.decoding import Picture as Decoded
from wastelens.vision.decoding import decode, to_jpeg
from wastelens.vision.resizing import fitted

_LONG_SIDE = 1280
_BELT_MARGIN, _LEAST_ITEM_SIDE = 0.3, 64


@dataclass(frozen=True)
class Keeping:
    which: Literal["none", "review", "all"]
    audit_share: float

    def reason(self, observation: Observation) -> "Picture.Reason.ValueType":
        if self.which == "none":
            return Picture.REASON_UNSPECIFIED
        # The key is a hash, so a retry gets the same draw on every replica.
        if int(observation.key[:8], 16) < self.audit_share * 16**8:
            return Picture.REASON_AUDIT
        if observation.decision.state == observation.decision.STATE_UNSURE or any(
            item.unsure for item in observation.items
        ):
            return Picture.REASON_UNSURE
        return Picture.REASON_ALL if self.which == "all" else Picture.REASON_UNSPECIFIED


def _region(picture: Decoded, observation: Observation) -> Floats:
    """A belt's frame shows other items too, which have records of their own."""
    if not observation.on_belt:
        return np.array([0, 0, picture.width, picture.height])
    box = observation.items[0].box
    margin = _BELT_MARGIN * max(box.right - box.left, box.bottom - box.top, _LEAST_ITEM_SIDE)
    xyxy = np.array([box.left - margin, box.top - margin, box.right + margin, box.bottom + margin])
    return boxes.clip(xyxy, picture.width, picture.height)


def review_picture(
    image: bytes, observation: Observation, reason: "Picture.Reason.ValueType"
) -> StorePictureRequest:
    """Notes in `observation` what is kept."""
    picture = decode(image, _LONG_SIDE)
    region = _region(picture, observation)
    left, top, right, bottom = (
        (region * picture.pixels.shape[1] / picture.width).round().astype(int)
    )
    pixels = picture.pixels[top:bottom, left:right] if observation.on_belt else picture.pixels
    pixels = fitted(pixels, min(_LONG_SIDE, max(pixels.shape[:2])), 1)
    content = to_jpeg(pixels)
    observation.kept.CopyFrom(
        KeptPicture(
            picture_id=hashlib.sha256(content).hexdigest(),
            reason=reason,
            region=Box(left=region[0], top=region[1], right=region[2], bottom=region[3]),
            width=pixels.shape[1],
            height=len(pixels),
        )
    )
    return StorePictureRequest(
        picture=Picture(
            observation_key=observation.key,
            site_id=observation.site_id,
            device_id=observation.device_id,
            request_id=observation.request_id,
            captured_at=observation.captured_at,
            received_at=observation.received_at,
            reason=reason,
        ),
        content=content,
        source_sha256=hashlib.sha256(image).hexdigest(),
    )
