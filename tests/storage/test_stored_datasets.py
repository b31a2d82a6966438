import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.servers import eventually, outcome
from tests.support.stored import create_dataset, image, sha256, stored_objects, unique
from wastelens.v1.datasets_pb2 import (
    CreateDatasetRequest,
    Dataset,
    DeleteDatasetRequest,
    GetDatasetRequest,
    Label,
    ListDatasetsRequest,
    ReadDatasetRequest,
)
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import Box


@pytest.fixture
def stub(office):
    return office.stub(StorageServiceStub)


def held(office):
    return stored_objects(office.data_dir, office.settings)


def read(stub, version, **options):
    parts = stub.ReadDataset(ReadDatasetRequest(version=version, **options))
    return [one for part in parts for one in part.images]


def test_versions_share_pictures_and_keep_them_until_the_last_is_deleted(office, stub):
    small, large = unique(), unique() * 400_000
    first = create_dataset(stub, "belt", [image(small), image(large, "valid", file_name="ä.jpg")])
    assert (first.version, first.image_counts, first.box_count) == (
        "belt@1",
        {"train": 1, "valid": 1},
        2,
    )
    second = create_dataset(stub, "belt", [image(picture_id=sha256(small))], parent_version="belt")
    assert (second.version, second.parent_version) == ("belt@2", "belt@1")
    assert stub.GetDataset(GetDatasetRequest(version="belt")) == second
    assert [one.content for one in read(stub, "belt@1", with_content=True)] == [small, large]
    assert [(one.file_name, one.content) for one in read(stub, "belt@1", split="valid")] == [
        ("ä.jpg", b"")
    ]

    assert outcome(stub.DeleteDataset, DeleteDatasetRequest(version="belt")) == "INVALID_ARGUMENT"
    stub.DeleteDataset(DeleteDatasetRequest(version="belt@1"))
    assert held(office) & {sha256(small), sha256(large)} == {sha256(small)}
    stub.DeleteDataset(DeleteDatasetRequest(version="belt@2"))
    assert sha256(small) not in held(office)
    assert create_dataset(stub, "belt", [image(small)]).version == "belt@3"


@pytest.mark.parametrize(
    ("bad", "last", "status"),
    [
        ([], False, "INVALID_ARGUMENT"),
        ([image(b"x", "training")], True, "INVALID_ARGUMENT"),
        ([image(b"x", labels=[Label(class_index=1)])], True, "INVALID_ARGUMENT"),
        ([image(b"x", labels=[Label(box=Box(right=640, bottom=1))])], True, "INVALID_ARGUMENT"),
        ([image(picture_id="../storage.sqlite")], True, "INVALID_ARGUMENT"),
        ([image(picture_id=sha256(b"never stored"))], True, "NOT_FOUND"),
    ],
)
def test_a_failed_upload_leaves_nothing(office, stub, bad, last, status):
    before = held(office)
    assert outcome(create_dataset, stub, "failed", [image(unique()), *bad], last) == status
    assert held(office) == before
    assert "failed" not in [one.name for one in stub.ListDatasets(ListDatasetsRequest()).datasets]


def test_a_caller_that_goes_away_leaves_nothing(office, stub):
    content, gone = unique(), threading.Event()

    def parts():
        yield CreateDatasetRequest(
            dataset=Dataset(name="cut", classes=["can"]), images=[image(content)]
        )
        gone.wait()

    call = stub.CreateDataset.func.future(parts(), **stub.CreateDataset.keywords)
    eventually(lambda: sha256(content) in held(office))
    call.cancel()
    gone.set()
    eventually(lambda: sha256(content) not in held(office))


def test_uploads_and_deletions_of_the_same_pictures_at_once_lose_none(stub):
    contents = [unique() for _ in range(6)]

    def churn(number):
        images = [image(content) for content in contents[:: 1 if number % 2 else -1]]
        version = create_dataset(stub, "churn", images).version
        assert {one.content for one in read(stub, version, with_content=True)} == set(contents)
        return stub.DeleteDataset(DeleteDatasetRequest(version=version)).version

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(churn, range(12)))) == 12
