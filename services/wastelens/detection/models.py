"""A detector bundle as the service uses it."""

from functools import lru_cache
from pathlib import Path

from wastelens.runtime.sites import Site
from wastelens.vision.backends import NetworkLoader
from wastelens.vision.bundles import DetectorRecord, load_bundle
from wastelens.vision.calibration import Calibration, load_calibration
from wastelens.vision.detector import Detector
from wastelens.vision.fusion import Say
from wastelens.vision.sorting import Sorter


class ServingDetector(Detector):
    def __init__(self, folder: Path, load: NetworkLoader, load_fast: NetworkLoader | None) -> None:
        super().__init__(load_bundle(folder, DetectorRecord), load, load_fast)
        self._fast_examples = load_calibration(folder, "fast")
        self._accurate_examples = load_calibration(folder, "accurate")
        self.say = Say(self.record.detector_weight, self.record.site_labels)
        self.sorter = lru_cache(maxsize=4096)(self._make_sorter)

    def version(self, site: Site, classifier_version: str) -> str:
        return "+".join(filter(None, ((site.detector or self.record).version, classifier_version)))

    def _make_sorter(self, site: Site, judged: bool, taught: bool) -> Sorter:
        examples = self._accurate_examples if judged else self._fast_examples
        if taught and site.model:
            own_examples = Calibration.from_message(site.model.calibration)
            if own_examples.can_bound(site.wrong_bin_rate):
                examples = own_examples
        thresholds = self.record.accurate if judged else self.record.fast
        sure_above = examples.threshold(site.rules, site.wrong_bin_rate)
        return Sorter(site.rules, thresholds, sure_above, self.record.site_labels)
