import sqlite3
from contextlib import closing

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine

from tests.support.data import ROOT
from tests.support.servers import Server, environment_of, outcome
from tests.support.stored import create_dataset, image, sha256, store_picture, unique
from wastelens.v1.analytics_pb2 import Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.storage_pb2 import CreateModelRequest, Model, ReadModelRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import Item
from wastelens.vision.bundles import SHIPPED_DETECTOR

BOTH = "storage,analytics"


def record(server, key):
    observation = Observation(key=key, site_id="depot", items=[Item(category="glass")])
    request = RecordObservationsRequest(observations=[observation])
    return server.stub(AnalyticsServiceStub).RecordObservations(request).new_count


def everything(client):
    return client.sites(), client.devices(), client.models("depot", True), client.composition()


def test_a_restored_backup_holds_all_and_takes_more(tmp_path, fresh_stores, cli):
    old, new, content = fresh_stores(), fresh_stores(), unique()
    with Server(tmp_path / "old", only=BOTH, **old) as server:
        client, stub = server.client, server.stub(StorageServiceStub)
        client.update_site("depot", wrong_bin_rate=0.02)
        client.promote(client.add_model(SHIPPED_DETECTOR).version, "depot", force=True)
        key = client.add_device("viewer", "viewer")
        create_dataset(stub, "belt", [image(content)])
        store_picture(stub, unique())
        record(server, "first")
        before = everything(client)
        made = cli("backup", "saved", "--data-dir", "old", **environment_of(old))
        assert "2 objects" in made.stdout, made.stderr
        whole = cli(
            "backup", "all", "--with-review-pictures", "--data-dir", "old", **environment_of(old)
        )
        assert "3 objects" in whole.stdout

    restore = ("restore", "saved", "--data-dir", "new")
    assert cli(*restore, **environment_of(new)).returncode == 0
    assert "data already" in cli(*restore, **environment_of(new)).stderr
    with Server(tmp_path / "new", only=BOTH, **new) as server:
        assert everything(server.client) == before
        assert outcome(server.client_with(key).composition) == "OK"
        assert server.client.read_picture(sha256(content)) == content
        assert list(server.client.pictures()) == []
        assert (record(server, "first"), record(server, "second")) == (0, 1)
        assert (
            create_dataset(server.stub(StorageServiceStub), "belt", [image(content)]).version
            == "belt@2"
        )


def test_a_damaged_backup_restores_nothing(tmp_path, cli):
    cli("model", "add", SHIPPED_DETECTOR)
    cli("backup", "saved")
    next((tmp_path / "saved/objects").glob("[0-9a-f]*")).write_bytes(b"rot")
    assert "damaged" in cli("restore", "saved", "--data-dir", "new").stderr
    with closing(sqlite3.connect(tmp_path / "new/storage.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM models").fetchall() == [(0,)]


def test_the_first_releases_data_folder_opens_whole(tmp_path):
    config, engine = Config(), create_engine(f"sqlite:///{tmp_path}/storage.sqlite")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", f"{ROOT}/services/wastelens/runtime/alembic")
    config.set_main_option("version_locations", f"{ROOT}/services/wastelens/storage/migrations")
    model = Model(
        version="depot-1", site_id="depot", content_sha256=sha256(b"taught"), photo_count=4
    )
    with engine.begin() as connection:
        config.attributes.update(connection=connection, service="storage")
        command.upgrade(config, "0001")
        connection.exec_driver_sql("INSERT INTO sites VALUES ('depot', 0.02, '', 'depot-1', 'e')")
        row = ("depot-1", "depot", 1, model.SerializeToString())
        connection.exec_driver_sql("INSERT INTO models VALUES (?, ?, ?, ?)", row)
    engine.dispose()
    (tmp_path / "objects").mkdir()
    (tmp_path / "objects" / model.content_sha256).write_bytes(b"taught")

    with Server(tmp_path, only="storage") as server:
        (site,), stub = server.client.sites(), server.stub(StorageServiceStub)
        assert (site.wrong_bin_rate, site.model.version, site.model.photo_count) == (
            0.02,
            "depot-1",
            4,
        )
        assert next(stub.ReadModel(ReadModelRequest(version="depot-1"))).chunk == b"taught"
        later = CreateModelRequest(model=Model(site_id="depot", parent_version="depot-1"))
        assert stub.CreateModel(later).version == "depot-2"
        assert server.client.roll_back("depot").model.version == "depot-1"
