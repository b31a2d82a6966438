import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.bundles import blind_detector, changed_bundle
from tests.support.pictures import token
from tests.support.servers import Server, eventually, outcome
from tests.support.stored import stored_objects
from wastelens.client import WastelensError
from wastelens.client.transfers import model_upload
from wastelens.v1.detection_pb2 import DetectRequest
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.storage_pb2 import Model
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import PROFILE_FAST
from wastelens.vision.bundles import SHIPPED_CLASSIFIER, SHIPPED_DETECTOR


def test_bundles_are_promoted_and_rolled_back_for_all_sites_or_one(office, tmp_path):
    client = office.client
    client.update_site("pilot")
    first = client.add_model(SHIPPED_DETECTOR).version
    second = client.add_model(blind_detector(tmp_path / "blind"), parent_version=first)
    assert client.add_model(SHIPPED_DETECTOR).version == first
    assert (second.parent_version, "battery" in second.labels) == (first, True)
    assert client.models("pilot") == []
    assert client.models("pilot", with_bundles=True)[-1] == second

    def serving():
        return [client.serving(site_id).detector.version for site_id in ("pilot", "")]

    for _ in range(2):
        client.promote(first, force=True)
    client.promote(second.version, "pilot", force=True)
    assert serving() == [second.version, first]
    client.roll_back("pilot")
    assert serving() == [first, first]
    client.roll_back()
    assert serving() == ["", ""]
    assert outcome(client.promote, first, "nowhere") == "NOT_FOUND"
    client.save_model(second.version, tmp_path / "copy")
    assert (tmp_path / "copy/detector.onnx").read_bytes().endswith(b"blind")


def test_a_bundle_that_would_not_run_is_refused(office, tmp_path):
    before = stored_objects(office.data_dir, office.settings)
    (changed_bundle(tmp_path / "cut") / "detector.onnx").write_bytes(b"half a net")
    (changed_bundle(tmp_path / "bare") / "calibration-fast.binpb").unlink()
    changed_bundle(tmp_path / "labels", labels=["plastic"])
    for name, message in (
        ("cut", "not a usable"),
        ("bare", "calibration-fast"),
        ("labels", "labels"),
    ):
        with pytest.raises(WastelensError, match=message):
            office.client.add_model(tmp_path / name)

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("../record.json", "{}")
    upload = office.stub(StorageServiceStub).UploadModel
    assert outcome(upload, model_upload(Model(), archive)) == "INVALID_ARGUMENT"
    assert stored_objects(office.data_dir, office.settings) == before


def test_a_replica_switches_with_no_dropped_request(tmp_path, battery):
    with (
        Server(tmp_path / "office", only="storage") as office,
        Server(tmp_path / "replica", only="detection", storage_address=office.address) as replica,
        ThreadPoolExecutor(2) as pool,
    ):
        detect, seen, done = replica.stub(DetectionServiceStub).Detect, [], threading.Event()

        def keep_asking():
            while not done.wait(0.02):
                answer = detect(DetectRequest(image=battery, profile=PROFILE_FAST, record=False))
                seen.append((answer.model_version == "detector.1", len(answer.items)))

        callers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            eventually(lambda: seen)
            office.client.promote(
                office.client.add_model(blind_detector(tmp_path / "new")).version, force=True
            )
            eventually(lambda: seen[-1][0])
            office.client.roll_back()
            eventually(lambda: not seen[-1][0])
        finally:
            done.set()
        assert [caller.result() for caller in callers] == [None, None]
    assert set(seen) == {(False, 1), (True, 0)}


def test_a_taught_site_follows_a_new_classifier_from_the_command_line(tmp_path, cli):
    (tmp_path / "lesson/token").mkdir(parents=True)
    for seed in range(3):
        (tmp_path / f"lesson/token/{seed}.jpg").write_bytes(token((200, 0, 0), seed))
    cli("teach", "lesson")
    other = changed_bundle(tmp_path / "other", SHIPPED_CLASSIFIER, version="other")
    assert cli("model", "add", other).stdout == "classifier.1\n"
    assert "classifier.1" in cli("model", "promote", "classifier.1", "--force").stdout
    answer = cli("classify", "lesson/token/0.jpg", "--json").stdout
    assert ('"category": "token"' in answer, "classifier.1+default-1" in answer) == (True, True)
    assert "taught or classifier" in cli("model", "rollback").stderr
    assert "(shipped)" in cli("model", "rollback", "--kind", "classifier").stdout
