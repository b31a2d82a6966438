"""The record that an answer leaves."""

import hashlib
import json

from google.protobuf.timestamp_pb2 import Timestamp

from wastelens.v1.analytics_pb2 import Observation
from wastelens.v1.detection_pb2 import DetectRequest, DetectResponse


def observe(
    request: DetectRequest, response: DetectResponse, received_at: Timestamp
) -> Observation:
    # The image is part of the key since firmware counters start again at boot.
    identity = [request.device_id, response.request_id, hashlib.sha256(request.image).hexdigest()]
    return Observation(
        key=hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32],
        device_id=request.device_id,
        site_id=request.site_id,
        request_id=response.request_id,
        captured_at=request.captured_at if request.HasField("captured_at") else received_at,
        received_at=received_at,
        items=response.items,
        decision=response.decision,
        profile=response.profile,
        model_version=response.model_version,
        rule_set_version=response.rule_set_version,
    )
