"""A detector's thresholds and "not sure" examples, from the tuning photos alone."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from wastelens.learning import scores
from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.scores import Boxes
from wastelens.training.validation import truth_of
from wastelens.vision.arrays import Floats, Indices
from wastelens.vision.bundles import Bundle, ClassifierRecord, DetectorRecord, Thresholds
from wastelens.vision.calibration import Calibration, calibration_file
from wastelens.vision.decoding import Picture, decode
from wastelens.vision.detections import Detections
from wastelens.vision.detector import Detector
from wastelens.vision.ensemble import Ensemble
from wastelens.vision.fusion import Say, crops_to_judge, fuse

# Well under the one in twenty that is acceptable, since the held-out empty scenes are few.
_FALSE_ALARM_SHARE = 0.01
_ITEM_THRESHOLDS = np.arange(0.25, 0.61, 0.01)
_HAZARD_SHARE_OF_ITEM_THRESHOLD = 0.7
_DETECTOR_WEIGHTS = (0.25, 0.5, 0.75, 0.9, 1.0)


@dataclass(frozen=True)
class TuningPhoto:
    """An annotation is named as its category, or has no name where that is open."""

    photo: LabelledPhoto
    # Whether it counts for the record's score.
    scored: bool
    # Whether it is known to hold no waste at all.
    empty: bool


@dataclass(frozen=True)
class _Trial:
    source: TuningPhoto
    truth: Boxes
    fast: Detections
    close: Detections
    judged_rows: Indices
    judged: Floats


def tune(
    detector: Bundle[DetectorRecord],
    classifier: Bundle[ClassifierRecord],
    photos: Sequence[TuningPhoto],
    score_name: str,
    cores: int,
) -> Bundle[DetectorRecord]:
    record, categories = detector.record, classifier.record.labels
    trials = _trials(Detector(detector), Ensemble(classifier), photos, cores)

    def fused(weight: float) -> list[Detections]:
        say = Say(weight, record.site_labels)
        return [fuse(t.close, t.judged_rows, categories, t.judged, False, say) for t in trials]

    def listed_map50(weight: float) -> float:
        return _map50(trials, [one[one.confidence >= _ITEM_THRESHOLDS[0]] for one in fused(weight)])

    weight = record.detector_weight
    if record.site_labels:  # it may well know the site's items better than the classifier does
        weight = max(_DETECTOR_WEIGHTS, key=listed_map50)
    thresholds, figures = {}, {}
    for name, found in (("fast", [t.fast for t in trials]), ("accurate", fused(weight))):
        item = _quiet_threshold(trials, found)
        if record.site_labels:
            item = max(item, _best_f1_threshold(trials, found))
        # However sure the detector is of the site's items, it is no surer of a rare hazard.
        hazard = min(_HAZARD_SHARE_OF_ITEM_THRESHOLD * item, _ITEM_THRESHOLDS[0])
        thresholds[name] = Thresholds(item=round(item, 2), hazard=round(hazard, 2))
        examples = _examples(trials, found, thresholds[name].item).to_message()
        calibration_file(detector.folder, name).write_bytes(examples.SerializeToString())
        figures[f"{score_name}_map50/{name}"] = round(_map50(trials, found), 1)
    changes = thresholds | {"scores": figures, "detector_weight": weight}
    tuned = replace(detector, record=record.model_copy(update=changes))
    tuned.save_record()
    return tuned


def _trials(
    detector: Detector, ensemble: Ensemble, photos: Sequence[TuningPhoto], cores: int
) -> list[_Trial]:
    def trial(source: TuningPhoto, picture: Picture) -> _Trial:
        close = detector.find_closely(picture)
        rows, crops = crops_to_judge(close, picture)
        judged = np.array([ensemble.judge(crop).probabilities for crop in crops])
        judged = judged.reshape(-1, len(ensemble.record.labels))
        truth = truth_of(source.photo, picture)
        return _Trial(source, truth, detector.find(picture), close, rows, judged)

    def trials(source: TuningPhoto) -> list[_Trial]:
        picture = decode(source.photo.path.read_bytes(), detector.record.closest_long_side)
        # Scenes with no waste are few, so each is also seen mirrored and in closer parts.
        return [trial(source, view) for view in (_views(picture) if source.empty else [picture])]

    with ThreadPoolExecutor(cores) as pool:
        return [one for some in pool.map(trials, photos) for one in some]


def _views(picture: Picture) -> list[Picture]:
    pixels = picture.pixels
    height, width = (side * 3 // 4 for side in pixels.shape[:2])
    views = (pixels, pixels[:, ::-1], pixels[:height, :width], pixels[-height:, -width:])
    return [Picture(np.ascontiguousarray(view), view.shape[1], view.shape[0]) for view in views]


def _map50(trials: Sequence[_Trial], found: Sequence[Detections]) -> float:
    scored = [index for index, trial in enumerate(trials) if trial.source.scored]
    return scores.mean_ap50([trials[i].truth for i in scored], [Boxes.of(found[i]) for i in scored])


def _quiet_threshold(trials: Sequence[_Trial], found: Sequence[Detections]) -> float:
    empty = [one for trial, one in zip(trials, found, strict=True) if trial.source.empty]
    alarms = [one.confidence.max(initial=0) for one in empty] or [0]
    return float(np.clip(np.quantile(alarms, 1 - _FALSE_ALARM_SHARE), *_ITEM_THRESHOLDS[[0, -1]]))


def _best_f1_threshold(trials: Sequence[_Trial], found: Sequence[Detections]) -> float:
    pairs = zip(trials, found, strict=True)
    right = np.concatenate([scores.match(t.truth, Boxes.of(one), True) >= 0 for t, one in pairs])
    listed = np.concatenate([one.confidence for one in found]) >= _ITEM_THRESHOLDS[:, None]
    labelled = sum(len(trial.truth.xyxy) for trial in trials)
    return float(_ITEM_THRESHOLDS[((listed & right).sum(1) / (listed.sum(1) + labelled)).argmax()])


def _examples(
    trials: Sequence[_Trial], found: Sequence[Detections], min_confidence: float
) -> Calibration:
    """The listed items that match a label with a known category."""
    labels, rows, truth = found[0].labels, [], []
    for trial, candidates in zip(trials, found, strict=True):
        listed = candidates[candidates.confidence >= min_confidence]
        claims = scores.match(trial.truth, Boxes.of(listed), by_category=False)
        for probabilities, claim in zip(listed.probabilities, claims, strict=True):
            if claim >= 0 and trial.truth.categories[claim] in labels:
                rows.append(probabilities)
                truth.append(labels.index(trial.truth.categories[claim]))
    return Calibration(labels, np.array(rows).reshape(-1, len(labels)), np.array(truth, int))
