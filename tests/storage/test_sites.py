import grpc
import pytest

from wastelens.client import WastelensError
from wastelens.v1.storage_pb2 import CreateModelRequest, Model, ReadModelRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.rules import rule_set_text


@pytest.fixture
def storage(office):
    return office.client, office.stub(StorageServiceStub)


def create(stub, site_id, parent="", content=b"weights"):
    model = Model(site_id=site_id, parent_version=parent)
    return stub.CreateModel(CreateModelRequest(model=model, content=content)).version


def test_an_update_changes_only_what_it_gives(storage):
    client, _ = storage
    client.update_site("a", rule_set_text("england"))
    site = client.update_site("a", wrong_bin_rate=0.02)
    assert (site.rule_set_toml, site.wrong_bin_rate) == (rule_set_text("england"), 0.02)


@pytest.mark.parametrize(
    "bad", [{"rule_set_toml": "name = 1"}, {"wrong_bin_rate": 5}, {"wrong_bin_rate": float("nan")}]
)
def test_a_bad_update_makes_no_site(storage, bad):
    client, _ = storage
    with pytest.raises(WastelensError) as refusal:
        client.update_site("never", **bad)
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT
    assert "never" not in [site.site_id for site in client.sites()]


def test_lists_run_over_several_pages(storage):
    client, stub = storage
    names, versions = [f"paged-{number:02}" for number in range(25)], [""]
    for name in names:
        client.update_site(name)
        versions.append(create(stub, "many", versions[-1]))
    assert [site.site_id for site in client.sites() if "paged" in site.site_id] == names
    assert [model.version for model in client.models("many")] == versions[1:]


def test_versions_roll_back_and_forward(storage):
    client, stub = storage
    large = bytes(range(256)) * 10_000
    first = create(stub, "depot")
    second = create(stub, "depot", first, large)
    assert (
        b"".join(part.chunk for part in stub.ReadModel(ReadModelRequest(version=second))) == large
    )
    assert [client.roll_back("depot").model.version for _ in range(2)] == [first, ""]
    with pytest.raises(WastelensError, match="nothing to roll back"):
        client.roll_back("depot")
    assert client.promote(second).model.version == second
    with pytest.raises(WastelensError, match="no model version"):
        client.promote("depot-9")


def test_of_two_teachings_at_once_the_later_is_refused(storage):
    _, stub = storage
    create(stub, "raced")
    with pytest.raises(grpc.RpcError) as refusal:
        create(stub, "raced")
    assert refusal.value.code() == grpc.StatusCode.ABORTED
