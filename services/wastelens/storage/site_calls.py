"""The RPCs for sites."""

import grpc
from sqlalchemy import select

from wastelens.client.errors import invalid
from wastelens.runtime.callers import ADMINS, READERS, SERVICES, caller, checked_id, checked_site_id
from wastelens.runtime.pages import next_token, page_size
from wastelens.runtime.rpc import rpc
from wastelens.storage import registry
from wastelens.storage.calls import Calls, refusing_bad_values
from wastelens.storage.tables import sites
from wastelens.v1.storage_pb2 import (
    CreateSitesRequest,
    CreateSitesResponse,
    ListSitesRequest,
    ListSitesResponse,
    Site,
    UpdateSiteRequest,
)
from wastelens.vision.rules import parse_rule_set

_MAX_WRONG_BIN_RATE = 0.5


class SiteCalls(Calls):
    @rpc(ADMINS)
    def UpdateSite(self, request: UpdateSiteRequest, context: grpc.ServicerContext) -> Site:
        site_id = caller().site(request.site_id)
        changes: dict[str, str | float] = {}
        if request.HasField("rule_set_toml"):
            if request.rule_set_toml:
                with refusing_bad_values():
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
            return registry.change_site(connection, site_id, **changes)

    @rpc(SERVICES)
    def CreateSites(
        self, request: CreateSitesRequest, context: grpc.ServicerContext
    ) -> CreateSitesResponse:
        with self._changing() as connection:
            known = set(connection.scalars(select(sites.c.site_id)))
            for site_id in sorted(set(map(checked_site_id, request.site_ids)) - known):
                registry.change_site(connection, site_id)
        return CreateSitesResponse()

    @rpc(READERS)
    def ListSites(
        self, request: ListSitesRequest, context: grpc.ServicerContext
    ) -> ListSitesResponse:
        size = page_size(request.page_size, default=20, largest=100)
        after = checked_id("page_token", request.page_token)
        page = registry.SITES_WITH_MODELS.where(sites.c.site_id > after).order_by(sites.c.site_id)
        if caller().sites:
            page = page.where(sites.c.site_id.in_(caller().sites))
        with self.database.reading() as connection:
            etag = registry.sites_etag(connection)
            if etag == request.known_etag:
                return ListSitesResponse(etag=etag)
            found = registry.as_sites(connection, list(connection.execute(page.limit(size + 1))))
            everywhere = registry.get_site(connection, registry.ALL_SITES)
        return ListSitesResponse(
            sites=found[:size],
            next_page_token=next_token(found, size, lambda site: site.site_id),
            etag=etag,
            detector=everywhere.detector if everywhere.HasField("detector") else None,
            classifier=everywhere.classifier if everywhere.HasField("classifier") else None,
        )
