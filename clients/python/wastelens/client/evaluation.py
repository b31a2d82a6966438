"""The blocking client's call to the evaluation service."""

import os
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from wastelens.client.errors import invalid, translated
from wastelens.client.limits import DATASET_TIMEOUT_SECONDS, MAX_IMAGE_BYTES
from wastelens.client.requests import printable
from wastelens.v1.evaluation_pb2 import Contender, EvaluateRequest, Evaluation
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceStub
from wastelens.v1.types_pb2 import Profile


def _contender(given: str | os.PathLike[str]) -> Contender:
    if isinstance(given, str):
        return Contender(model=given)
    packed = zlib.compress(Path(given).read_bytes())
    if len(packed) > MAX_IMAGE_BYTES:
        raise invalid(f"{printable(given)} is too large: keep each photo's 100 best results")
    return Contender(coco_results_zlib=packed, title=printable(Path(given).name))


class EvaluationCalls:
    _address: str
    _evaluation: EvaluationServiceStub

    def evaluate(
        self,
        *contenders: str | os.PathLike[str],
        dataset: str = "",
        split: str = "",
        site_id: str = "",
        profile: Literal["fast", "accurate"] | None = None,
        rule_set_toml: str = "",
        renames: Mapping[str, str] | None = None,
        robustness_photo_count: int | None = None,
        min_confidence: float | None = None,
        scores_only: bool = False,
        against_serving: bool = False,
        progress: Callable[[int, int], object] = lambda done, total: None,
    ) -> Evaluation:
        """A text is a model's version, and a Path is a COCO results file."""
        request = EvaluateRequest(
            contenders=map(_contender, contenders),
            dataset_version=dataset,
            split=split,
            site_id=site_id,
            profile=Profile.Value(f"PROFILE_{profile or 'unspecified'}".upper()),
            rule_set_toml=rule_set_toml,
            renames=renames,
            robustness_photo_count=robustness_photo_count,
            min_confidence=min_confidence,
            scores_only=scores_only,
            against_serving=against_serving,
        )
        with translated(self._address):
            for news in self._evaluation.Evaluate(request, DATASET_TIMEOUT_SECONDS):
                progress(news.done_count, news.total_count)
        return news.evaluation
