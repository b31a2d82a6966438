"""Asking a model on the stand about a case, through the same RPCs as any caller."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from wastelens.client.errors import invalid, unavailable
from wastelens.client.limits import LONG_TIMEOUT_SECONDS
from wastelens.evaluation.cases import Case, Reply
from wastelens.evaluation.cost import network_cost
from wastelens.evaluation.service import Stand
from wastelens.learning.scores import Boxes
from wastelens.v1.classification_pb2 import ClassifyRequest, ImageInput
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.v1.detection_pb2 import DetectRequest, DetectResponse
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.evaluation_pb2 import NetworkCost
from wastelens.v1.types_pb2 import PROFILE_FAST, PROFILE_UNSPECIFIED, Item, Profile
from wastelens.vision import boxes
from wastelens.vision.bundles import ClassifierRecord, DetectorRecord, load_bundle
from wastelens.vision.categories import NOT_WASTE
from wastelens.vision.detector import NETWORK_FILE
from wastelens.vision.rules import RuleSet

_LEAST_CONFIDENCE = 0.001
_ATTEMPTS = 3


class Asker(Protocol):
    @property
    def profile(self) -> Profile.ValueType: ...

    def ask(self, case: Case, content: bytes) -> Reply: ...

    def networks(self) -> list[NetworkCost]: ...

    def categories(self) -> set[str]: ...


def _ensemble_costs(folder: Path) -> list[NetworkCost]:
    members = load_bundle(folder, ClassifierRecord).record.members
    return [network_cost(folder / f"{member.name}.onnx", member.side) for member in members]


@dataclass(frozen=True)
class ClassifierAsker:
    stand: Stand
    site_id: str
    rules: RuleSet
    profile: Profile.ValueType = PROFILE_UNSPECIFIED

    def ask(self, case: Case, content: bytes) -> Reply:
        request = ClassifyRequest(images=[ImageInput(encoded=content)], site_id=self.site_id)
        stub: ClassificationServiceStub = ClassificationServiceStub(self.stand.channel)
        (answer,) = stub.Classify(request, LONG_TIMEOUT_SECONDS).classifications
        if answer.error:
            raise invalid(f"{case.name}: {answer.error}")
        grade = answer.grades.get(answer.category, "")
        stream = (
            "" if answer.category == NOT_WASTE else self.rules.stream_of(answer.category, grade)
        )
        found = case.as_whole(answer.category, answer.confidence)
        return Reply(found, np.ones(1, bool), [stream], [grade])

    def networks(self) -> list[NetworkCost]:
        return _ensemble_costs(self.stand.classifiers[self.site_id])

    def categories(self) -> set[str]:
        stub: ClassificationServiceStub = ClassificationServiceStub(self.stand.channel)
        request = ClassifyRequest(site_id=self.site_id)
        return set(stub.Classify(request, LONG_TIMEOUT_SECONDS).categories)


class DetectorAsker:
    def __init__(
        self,
        stand: Stand,
        site_id: str,
        rules: RuleSet,
        profile: Profile.ValueType,
        has_boxes: bool,
    ) -> None:
        """Without `has_boxes`, the most confident listed item stands for the photo."""
        self._site_id, self.profile, self._has_boxes = site_id, profile, has_boxes
        self._detection = DetectionServiceStub(stand.channel)
        self._bundle = load_bundle(stand.detectors[site_id], DetectorRecord)
        is_fast, record = profile == PROFILE_FAST, self._bundle.record
        self._threshold = np.float32((record.fast if is_fast else record.accurate).item)
        self._classifier = None if is_fast else ClassifierAsker(stand, site_id, rules)

    def ask(self, case: Case, content: bytes) -> Reply:
        answer = self._detect(content)
        items: Sequence[Item] = answer.items
        # One call gives both: all candidates for AP, and which of them are listed by default.
        listed = np.array([i.confidence >= self._threshold or i.hazard for i in items], bool)
        if self._has_boxes:
            xyxy = np.array([[i.box.left, i.box.top, i.box.right, i.box.bottom] for i in items])
            zoom = case.width / answer.width, case.height / answer.height
            found = Boxes(
                boxes.scale(xyxy.reshape(-1, 4), *zoom),
                [item.category for item in items],
                np.array([item.confidence for item in items]),
            )
        else:
            best = items[0].confidence if items else 0
            nothing = Item(category=NOT_WASTE, confidence=1 - best, unsure=True)
            items = [items[int(listed.argmax())] if listed.any() else nothing]
            found, listed = case.as_whole(items[0].category, items[0].confidence), np.ones(1, bool)
        streams = ["" if item.unsure else item.stream for item in items]
        return Reply(found, listed, streams, [item.grade for item in items])

    def _detect(self, content: bytes) -> DetectResponse:
        request = DetectRequest(
            image=content,
            profile=self.profile,
            site_id=self._site_id,
            min_confidence=_LEAST_CONFIDENCE,
            record=False,
        )
        for _ in range(_ATTEMPTS):
            if not (answer := self._detection.Detect(request, LONG_TIMEOUT_SECONDS)).degraded:
                return answer
        raise unavailable("this machine is too busy for the classifier to answer in time")

    def networks(self) -> list[NetworkCost]:
        record = self._bundle.record
        side = record.fast_side if self.profile == PROFILE_FAST else record.long_side
        own = network_cost(self._bundle.folder / NETWORK_FILE, side)
        return [own, *(self._classifier.networks() if self._classifier else [])]

    def categories(self) -> set[str]:
        others = self._classifier.categories() if self._classifier else set()
        return {*self._bundle.record.labels, *others, NOT_WASTE}
