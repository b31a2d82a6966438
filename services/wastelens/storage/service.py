"""The RPCs for sites and the model registry."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
from sqlalchemy import Connection

from wastelens.client import WastelensError
from wastelens.client.errors import invalid
from wastelens.runtime.database import open_database, read_only
from wastelens.runtime.server import rpc
from wastelens.runtime.sites import checked_site_id
from wastelens.storage import registry
from wastelens.storage.objects import ObjectFolder
from wastelens.v1 import storage_pb2 as messages
from wastelens.v1.storage_pb2_grpc import StorageServiceServicer
from wastelens.vision.calibration import Calibration
from wastelens.vision.rules import parse_rule_set

_DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE = 20, 100
_MAX_WRONG_BIN_RATE = 0.5


class StorageService(StorageServiceServicer):
    def __init__(self, data_dir: Path, after_change: Callable[[], object] = lambda: None) -> None:
        """`after_change` lets services in the same process switch before the call returns."""
        self.engine = open_database(
            data_dir / "storage.sqlite", Path(__file__).parent / "migrations"
        )
        self._objects = ObjectFolder(data_dir / "objects")
        self._after_change = after_change

    @rpc
    def UpdateSite(
        self, request: messages.UpdateSiteRequest, context: grpc.ServicerContext
    ) -> messages.Site:
        changes: dict[str, str | float] = {}
        if request.HasField("rule_set_toml"):
            if request.rule_set_toml:
                with _refusing_bad_values():
                    parse_rule_set(request.rule_set_toml)
            changes["rule_set_toml"] = request.rule_set_toml
        if request.HasField("wrong_bin_rate"):
            if not 0 < request.wrong_bin_rate <= _MAX_WRONG_BIN_RATE:
                raise invalid(
                    f"wrong-bin rate: expected a share above 0 and up to {_MAX_WRONG_BIN_RATE}"
                    f" (0.05 is 5%), got {request.wrong_bin_rate:g}"
                )
            changes["wrong_bin_rate"] = request.wrong_bin_rate
        with self._changing() as connection:
            return registry.change_site(connection, checked_site_id(request.site_id), **changes)

    @rpc
    def ListSites(
        self, request: messages.ListSitesRequest, context: grpc.ServicerContext
    ) -> messages.ListSitesResponse:
        size = _page_size(request.page_size)
        with read_only(self.engine) as connection:
            etag = registry.sites_etag(connection)
            if etag == request.known_etag:
                return messages.ListSitesResponse(etag=etag)
            sites = registry.list_sites(connection, request.page_token, size + 1)
        token = sites[size - 1].site_id if len(sites) > size else ""
        return messages.ListSitesResponse(sites=sites[:size], next_page_token=token, etag=etag)

    @rpc
    def CreateModel(
        self, request: messages.CreateModelRequest, context: grpc.ServicerContext
    ) -> messages.Model:
        model = request.model
        model.site_id = checked_site_id(model.site_id)
        with _refusing_bad_values():
            Calibration.from_message(model.calibration)
        with self._changing() as connection:
            if (
                registry.change_site(connection, model.site_id).model.version
                != model.parent_version
            ):
                message = f"the model of {model.site_id} changed in the meantime: teach again"
                raise WastelensError(grpc.StatusCode.ABORTED, message)
            model.content_sha256 = self._objects.put(request.content)
            registry.add_model(connection, model)
            registry.change_site(connection, model.site_id, model_version=model.version)
        return model

    @rpc
    def ListModels(
        self, request: messages.ListModelsRequest, context: grpc.ServicerContext
    ) -> messages.ListModelsResponse:
        size = _page_size(request.page_size)
        with _refusing_bad_values():
            skip = int(request.page_token[:9] or 0)
        with read_only(self.engine) as connection:
            models = registry.list_models(
                connection, checked_site_id(request.site_id), skip, size + 1
            )
        token = str(skip + size) if len(models) > size else ""
        return messages.ListModelsResponse(models=models[:size], next_page_token=token)

    @rpc
    def ReadModel(
        self, request: messages.ReadModelRequest, context: grpc.ServicerContext
    ) -> Iterator[messages.ReadModelResponse]:
        with read_only(self.engine) as connection:
            chunks = self._objects.read(
                registry.get_model(connection, request.version).content_sha256
            )
        return (messages.ReadModelResponse(chunk=chunk) for chunk in chunks)

    @rpc
    def PromoteModel(
        self, request: messages.PromoteModelRequest, context: grpc.ServicerContext
    ) -> messages.Site:
        with self._changing() as connection:
            model = registry.get_model(connection, request.version)
            return registry.change_site(connection, model.site_id, model_version=model.version)

    @rpc
    def RollBackModel(
        self, request: messages.RollBackModelRequest, context: grpc.ServicerContext
    ) -> messages.Site:
        site_id = checked_site_id(request.site_id)
        with self._changing() as connection:
            site = registry.find_site(connection, site_id)
            if site is None or not site.HasField("model"):
                message = f"site {site_id} has no taught model in service: nothing to roll back"
                raise WastelensError(grpc.StatusCode.FAILED_PRECONDITION, message)
            return registry.change_site(
                connection, site_id, model_version=site.model.parent_version
            )

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            yield connection
        self._after_change()


@contextmanager
def _refusing_bad_values() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise invalid(str(error)) from None


def _page_size(wanted: int) -> int:
    if wanted < 0:
        raise invalid(f"page_size: expected 0 or more, got {wanted}")
    return min(wanted or _DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE)
