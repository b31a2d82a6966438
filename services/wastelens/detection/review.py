"""Which pictures are kept, and in what form. They can show people."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from wastelens.v1.analytics_pb2 import Observation
from wastelens.v1.pictures_pb2 import Picture, StorePictureRequest
from wastelens.vision.decoding import decode, to_jpeg
from wastelens.vision.resizing import fitted

_LONG_SIDE = 1280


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


def review_picture(
    image: bytes, observation: Observation, reason: "Picture.Reason.ValueType"
) -> StorePictureRequest:
    pixels = decode(image, _LONG_SIDE).pixels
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
        content=to_jpeg(fitted(pixels, min(_LONG_SIDE, max(pixels.shape[:2])), 1)),
        source_sha256=hashlib.sha256(image).hexdigest(),
    )
