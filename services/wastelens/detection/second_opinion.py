"""Asking the classification service about the detector's candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import grpc
import numpy as np

from wastelens.runtime.logs import Outage
from wastelens.v1.classification_pb2 import ClassifyRequest, ImageInput, RgbImage
from wastelens.v1.classification_pb2_grpc import ClassificationServiceStub
from wastelens.vision.arrays import Indices, Pixels
from wastelens.vision.detections import Detections
from wastelens.vision.fusion import Say, fuse

_MAX_WAIT_SECONDS = 10.0
# Of the caller's own deadline; the rest is for answering without the classifier.
_DEADLINE_SHARE = 0.8


@dataclass(frozen=True)
class Findings:
    found: Detections
    # By row of `found`: the grade for each category.
    grades: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    classifier_version: str = ""
    taught: bool = False
    # Where the detector is a site's own: the candidates with no more say for it than usual.
    general: Detections | None = None

    def of_row(self, row: int) -> "Findings":
        one = slice(row, row + 1)
        general = None if self.general is None else self.general[one]
        grades = {0: self.grades.get(row, {})}
        return replace(self, found=self.found[one], grades=grades, general=general)


class SecondOpinion:
    def __init__(self, classification: ClassificationServiceStub) -> None:
        self._classification, self._outage = classification, Outage("classification")

    def ask(
        self,
        found: Detections,
        rows: Indices,
        crops: list[Pixels],
        site_id: str,
        seconds: float,
        say: Say,
    ) -> Findings | None:
        """None if the service does not answer within the caller's `seconds`."""
        images = [
            ImageInput(rgb=RgbImage(width=crop.shape[1], height=len(crop), pixels=crop.tobytes()))
            for crop in crops
        ]
        timeout = min(_MAX_WAIT_SECONDS, _DEADLINE_SHARE * seconds)
        try:
            reply = self._classification.Classify(
                ClassifyRequest(images=images, site_id=site_id), timeout
            )
        except grpc.RpcError as error:
            self._outage.failed(error)
            return None
        self._outage.worked()
        judged = np.array([one.probabilities for one in reply.classifications], np.float32)
        judged = judged.reshape(len(crops), len(reply.categories))
        grades = zip(rows.tolist(), (one.grades for one in reply.classifications), strict=True)
        fused = fuse(found, rows, reply.categories, judged, reply.taught, say)
        general = fuse(found, rows, reply.categories, judged, False) if say.site_labels else None
        return Findings(fused, dict(grades), reply.model_version, reply.taught, general)
