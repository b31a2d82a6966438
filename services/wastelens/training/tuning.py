"""A detector's thresholds and "not sure" examples, from the tuning splits alone."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from wastelens.learning import public_sets, scores
from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.public_sets import PublicSet
from wastelens.learning.scores import Boxes
from wastelens.learning.stock import labelled_boxes
from wastelens.vision.bundles import Bundle, ClassifierRecord, DetectorRecord, Thresholds
from wastelens.vision.calibration import Calibration, calibration_file
from wastelens.vision.decoding import Picture, decode
from wastelens.vision.detections import Detections
from wastelens.vision.detector import Detector
from wastelens.vision.ensemble import Ensemble
from wastelens.vision.fusion import crops_to_judge, fuse

# Well under the one in twenty that is acceptable, since the held-out empty scenes are few.
_FALSE_ALARM_SHARE = 0.01
_LEAST_ITEM_THRESHOLD = 0.25
_HAZARD_SHARE_OF_ITEM_THRESHOLD = 0.7


@dataclass(frozen=True)
class Trial:
    source: PublicSet
    truth: Boxes
    found: Detections


class _Profiles:
    def __init__(
        self, detector: Bundle[DetectorRecord], classifier: Bundle[ClassifierRecord]
    ) -> None:
        self._detector, self._ensemble = Detector(detector), Ensemble(classifier)

    def fast(self, picture: Picture) -> Detections:
        return self._detector.find(picture)

    def accurate(self, picture: Picture) -> Detections:
        found, labels = self._detector.find_closely(picture), self._ensemble.record.labels
        rows, crops = crops_to_judge(found, picture)
        judged = np.array([self._ensemble.judge(crop).probabilities for crop in crops])
        return fuse(found, rows, labels, judged.reshape(-1, len(labels)), taught=False)


def tune(
    detector: Bundle[DetectorRecord],
    classifier: Bundle[ClassifierRecord],
    sources: Sequence[PublicSet],
    data: Path,
    cores: int,
) -> Bundle[DetectorRecord]:
    profiles = _Profiles(detector, classifier)
    photos = [(source, photo) for source in sources for photo in source.tuning_photos(data)]
    thresholds, figures = {}, {}
    for name, find in (("fast", profiles.fast), ("accurate", profiles.accurate)):
        with ThreadPoolExecutor(cores) as pool:
            trials = [t for ts in pool.map(partial(_trials, find), photos) for t in ts]
        thresholds[name] = _thresholds(trials)
        examples = _examples(trials, thresholds[name].item)
        calibration_file(detector.folder, name).write_bytes(
            examples.to_message().SerializeToString()
        )
        materials = [trial for trial in trials if trial.source is public_sets.MATERIALS]
        found = [Boxes.of(trial.found) for trial in materials]
        figures[f"materials_valid_map50/{name}"] = round(
            scores.mean_ap50([trial.truth for trial in materials], found), 1
        )
    tuned = Bundle(
        detector.folder, detector.record.model_copy(update=thresholds | {"scores": figures})
    )
    tuned.save_record()
    return tuned


def _trials(
    find: Callable[[Picture], Detections], labelled: tuple[PublicSet, LabelledPhoto]
) -> list[Trial]:
    source, photo = labelled
    picture = decode(photo.path.read_bytes())
    # Scenes with no waste are few, so each is also seen mirrored and in closer parts.
    views = _more_views(picture) if source is public_sets.NO_WASTE else [picture]
    truth = labelled_boxes(source, photo, picture.width, picture.height)
    return [Trial(source, truth, find(view)) for view in views]


def _more_views(picture: Picture) -> list[Picture]:
    pixels, height, width = picture.pixels, picture.height * 3 // 4, picture.width * 3 // 4
    views = (pixels, pixels[:, ::-1], pixels[:height, :width], pixels[-height:, -width:])
    return [Picture(np.ascontiguousarray(view), view.shape[1], view.shape[0]) for view in views]


def _thresholds(trials: Sequence[Trial]) -> Thresholds:
    empty = [trial.found for trial in trials if trial.source is public_sets.NO_WASTE]
    alarms = [found.confidence.max(initial=0) for found in empty]
    item = max(_LEAST_ITEM_THRESHOLD, float(np.quantile(alarms, 1 - _FALSE_ALARM_SHARE)))
    return Thresholds(item=round(item, 2), hazard=round(_HAZARD_SHARE_OF_ITEM_THRESHOLD * item, 2))


def _examples(trials: Sequence[Trial], min_confidence: float) -> Calibration:
    """The listed items that match a label with a known category."""
    labels, rows, truth = trials[0].found.labels, [], []
    for trial in trials:
        listed = trial.found[trial.found.confidence >= min_confidence]
        claims = scores.match(trial.truth, Boxes.of(listed), by_category=False)
        for probabilities, claim in zip(listed.probabilities, claims, strict=True):
            if claim >= 0 and trial.truth.categories[claim]:
                rows.append(probabilities)
                truth.append(labels.index(trial.truth.categories[claim]))
    return Calibration(labels, np.array(rows).reshape(-1, len(labels)), np.array(truth, int))
