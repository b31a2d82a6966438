import numpy as np

from wastelens.vision import bundles
from wastelens.vision.categories import DEFAULT_CATEGORIES, NOT_WASTE
from wastelens.vision.merging import PART_PRESENCE

DETECTOR = bundles.load_bundle(bundles.SHIPPED_DETECTOR, bundles.DetectorRecord)
CLASSIFIER = bundles.load_bundle(bundles.SHIPPED_CLASSIFIER, bundles.ClassifierRecord)


def test_the_bundles_fit_the_size_limit():
    assert sum(path.stat().st_size for path in DETECTOR.folder.parent.rglob("*")) < 50e6


def test_the_records_belong_to_the_weights():
    for bundle in (DETECTOR, CLASSIFIER):
        assert bundle.record.version == bundles.version_of(bundle.record.kind, bundle.folder)
        assert all(name.endswith("/train") for name in bundle.record.data)
    assert DETECTOR.record.labels == DEFAULT_CATEGORIES
    assert CLASSIFIER.record.labels == (*DEFAULT_CATEGORIES, NOT_WASTE)


def test_every_member_counts():
    weights = [member.weight for member in CLASSIFIER.record.members]
    assert len(weights) >= 2
    assert min(weights) > 0
    assert np.isclose(sum(weights), 1)


def test_hazards_have_a_lower_threshold_and_parts_stay_unlisted():
    for thresholds in (DETECTOR.record.fast, DETECTOR.record.accurate):
        assert thresholds.hazard < thresholds.item
        assert thresholds.item > PART_PRESENCE
