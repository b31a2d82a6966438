from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.data import DATA
from tests.support.pictures import battery_on_floor, encoded
from wastelens.vision.boxes import iou
from wastelens.vision.bundles import SHIPPED_DETECTOR, DetectorRecord, load_bundle
from wastelens.vision.decoding import decode
from wastelens.vision.detector import Detector
from wastelens.vision.openvino_network import OpenVinoNetwork

pytest.importorskip("openvino")
BUNDLE = load_bundle(SHIPPED_DETECTOR, DetectorRecord)


@pytest.fixture(scope="module")
def detectors():
    return Detector(BUNDLE), Detector(BUNDLE, load_fast=OpenVinoNetwork)


def test_it_finds_what_onnx_runtime_finds_whatever_runs_beside_it(detectors):
    exact, fast = detectors
    photos = [path.read_bytes() for path in sorted(DATA.glob("materials/valid/images/*"))[::20]]
    pictures = [decode(photo, 256) for photo in (encoded(battery_on_floor()), *photos)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fast.find, pictures))
    for picture, found in zip(pictures, together, strict=True):
        np.testing.assert_array_equal(found.presence, fast.find(picture).presence)
        expected = exact.find(picture)
        expected = expected[expected.confidence > 0.6]
        overlap = iou(expected.xyxy, found.xyxy)
        same = found[overlap.argmax(1)]
        assert (overlap.max(1) > 0.85).all()
        np.testing.assert_array_equal(same.label_indices, expected.label_indices)
        np.testing.assert_allclose(same.confidence, expected.confidence, atol=0.12)


def test_a_shape_that_no_camera_has_is_left_to_onnx_runtime(detectors):
    picture = decode(encoded(battery_on_floor().resize((640, 260))))
    exact, fast = (detector.find(picture) for detector in detectors)
    assert len(exact)
    np.testing.assert_array_equal(fast.presence, exact.presence)
