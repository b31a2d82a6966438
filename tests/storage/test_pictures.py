import io
from datetime import UTC, datetime, timedelta

import pytest
from minio.commonconfig import ENABLED
from minio.versioningconfig import VersioningConfig
from PIL import ExifTags, Image

from tests.support.bundles import changed_bundle
from tests.support.pictures import battery_on_floor, encoded, token
from tests.support.servers import Server, eventually, outcome
from tests.support.stored import (
    bucket_client,
    create_dataset,
    image,
    sha256,
    store_picture,
    stored_objects,
    unique,
)
from wastelens.classification.site_model import SiteModel
from wastelens.v1.datasets_pb2 import GetDatasetRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub


@pytest.fixture
def stub(office):
    return office.stub(StorageServiceStub)


def test_expired_pictures_are_really_deleted_unless_a_data_set_holds_them(tmp_path, fresh_stores):
    settings = fresh_stores()
    if "s3_url" in settings:
        bucket_client(settings).make_bucket(settings["s3_bucket"])
        bucket_client(settings).set_bucket_versioning(
            settings["s3_bucket"], VersioningConfig(ENABLED)
        )
    with Server(tmp_path, only="storage", picture_days=1000, **settings) as lenient:
        stub = lenient.stub(StorageServiceStub)
        young, old, reviewed = (store_picture(stub, unique(), days) for days in (29, 31, 31))
        create_dataset(stub, "reviewed", [image(picture_id=reviewed)])
        assert stored_objects(tmp_path, settings) == {young, old, reviewed}
    with Server(tmp_path, only="storage", **settings) as by_default:
        eventually(lambda: stored_objects(tmp_path, settings) == {young, reviewed})
        assert [one.picture_id for one in by_default.client.pictures()] == [young]
        assert sha256(by_default.client.read_picture(reviewed)) == reviewed
        assert outcome(by_default.client.read_picture, old) == "NOT_FOUND"


def test_listing_filters_and_a_repeated_delivery(office, stub):
    office.client.update_site("elsewhere")
    for _ in range(2):
        new = store_picture(stub, b"new", observation_key="once", device_id="lister")
    old = store_picture(stub, unique(), 3, device_id="lister", site_id="elsewhere")

    def listed(**filters):
        return [one.picture_id for one in office.client.pictures(device_id="lister", **filters)]

    yesterday = datetime.now(UTC) - timedelta(days=1)
    assert (listed(), listed(start=yesterday)) == ([new, old], [new])
    assert listed(end=yesterday) == listed(site_id="elsewhere") == [old]


@pytest.mark.parametrize("by_original", [False, True])
def test_an_erase_reaches_review_data_sets_and_late_deliveries(office, stub, by_original):
    content, original, name = unique(), unique(), f"erased-{int(by_original)}"
    picture_id = store_picture(stub, content, source=original)
    create_dataset(stub, name, [image(picture_id=picture_id), image(unique())])
    create_dataset(stub, name, [image(original)])
    erased = office.client.erase_picture(sha256(original) if by_original else picture_id)
    assert (erased.review_count, erased.dataset_versions) == (1, [f"{name}@1", f"{name}@2"])
    left = stub.GetDataset(GetDatasetRequest(version=f"{name}@1"))
    assert (left.image_counts, left.box_count, left.erased_count) == ({"train": 1}, 1, 1)
    store_picture(stub, content, source=original)
    assert create_dataset(stub, name, [image(original), image(unique())]).erased_count == 1
    assert not {picture_id, sha256(original)} & stored_objects(office.data_dir, office.settings)
    assert picture_id not in [one.picture_id for one in office.client.pictures()]


def test_a_command_with_another_object_store_erases_nothing(office, stub, cli):
    picture_id = store_picture(stub, unique())
    if database_url := office.settings.get("database_url"):
        result = cli("picture", "erase", picture_id, WASTELENS_DATABASE_URL=database_url)
        assert "not the database's own object store" in result.stderr
    assert "no database" in cli("picture", "erase", picture_id, "--data-dir", "typo").stderr
    assert "did you mean" in cli("picture", "list", WASTELENS_DATABSE_URL="x").stderr
    assert office.client.erase_picture(picture_id).review_count == 1


def test_an_erase_reaches_taught_models(tmp_path, cli):
    (tmp_path / "lesson/token").mkdir(parents=True)
    for seed in range(3):
        (tmp_path / f"lesson/token/{seed}.jpg").write_bytes(token((200, 0, 0), seed))
    cli("teach", "lesson")
    data_dir = tmp_path / "default-data"
    (stored,) = (data_dir / "objects").glob("[0-9a-f]*")
    views = SiteModel.load(stored).examples[0].views

    assert "erased from default-1" in cli("picture", "erase", "lesson/token/0.jpg").stdout
    files = [path for path in data_dir.rglob("*") if path.is_file()]
    assert [file for file in files if any(view in file.read_bytes() for view in views)] == []
    assert "token" in cli("classify", "lesson/token/1.jpg").stdout.split()
    assert "not stored anywhere" in cli("picture", "erase", "lesson/token/0.jpg").stdout


def test_by_default_only_unsure_pictures_are_kept_upright_and_without_exif(tmp_path, battery):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "a secret"
    turned = battery_on_floor().resize((2560, 1920)).transpose(Image.Transpose.ROTATE_90)
    photo = encoded(turned, exif=exif, comment="a secret")
    doubter = changed_bundle(tmp_path / "doubter", fast={"item": 2.0, "hazard": 0.2})
    with Server(tmp_path, audit_share=0, detector=doubter) as server:
        client, doubtful = server.client, {"profile": "fast"}
        assert client.detect(battery).decision.state == "sorted"
        client.detect(photo, record=False, **doubtful)
        assert client.detect(photo, request_id="7", **doubtful).decision.state == "unsure"
        (kept,) = eventually(lambda: list(client.pictures()))
        content = client.read_picture(kept.picture_id)
    assert (kept.request_id, kept.reason) == ("7", kept.REASON_UNSURE)
    assert (Image.open(io.BytesIO(content)).size, b"a secret" in content) == ((1280, 960), False)
    assert list((tmp_path / "replica/pictures").iterdir()) == []
