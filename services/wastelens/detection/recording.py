"""The record that an answer leaves."""

import hashlib
import json

from wastelens.detection.outbox import Outbox
from wastelens.detection.review import Keeping, review_picture
from wastelens.runtime.cores import Cores
from wastelens.v1.analytics_pb2 import Observation
from wastelens.v1.detection_pb2 import DetectResponse


def _key(observation: Observation, content: bytes) -> str:
    # The content is part of the key since firmware counters start again at boot.
    identity = [observation.device_id, observation.request_id, hashlib.sha256(content).hexdigest()]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]


class Recorder:
    def __init__(self, outbox: Outbox | None, keeping: Keeping, cores: Cores) -> None:
        """With no outbox, nothing is recorded."""
        self._outbox, self._keeping, self._cores = outbox, keeping, cores
        self.keeps_pictures = keeping.which != "none"

    def check_room(self) -> None:
        if self._outbox:
            self._outbox.check_room()

    def add_answer(self, observation: Observation, answer: DetectResponse, image: bytes) -> None:
        if not self._outbox:
            return
        observation.MergeFrom(
            Observation(
                key=_key(observation, image),
                items=answer.items,
                decision=answer.decision,
                profile=answer.profile,
                model_version=answer.model_version,
                rule_set_version=answer.rule_set_version,
            )
        )
        picture = None
        if reason := self._keeping.reason(observation):
            picture = self._cores.run(lambda: review_picture(image, observation, reason))
        self._outbox.add(observation, picture)

    def add_heartbeat(self, observation: Observation) -> None:
        observation.key = _key(observation, observation.readings.SerializeToString())
        observation.heartbeat = True
        if self._outbox:
            self._outbox.add(observation)
