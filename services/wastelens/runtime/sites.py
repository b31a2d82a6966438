"""A replica's own copy of the sites' rules and models, so that no answer waits for storage."""

import re
import threading
from dataclasses import dataclass
from pathlib import Path

import grpc

from wastelens.client import WastelensError, paging
from wastelens.client.errors import invalid
from wastelens.client.limits import DEFAULT_SITE, DEFAULT_WRONG_BIN_RATE
from wastelens.runtime.files import write_atomically
from wastelens.runtime.logs import Outage
from wastelens.v1 import storage_pb2
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.rules import RuleSet, parse_rule_set

_POLL_SECONDS = 2
_TIMEOUT_SECONDS = 20


def checked_site_id(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}|", text):
        raise invalid(
            f"site: expected up to 64 lower-case letters, digits, '-' and '_', got {text[:80]!r}"
        )
    return text or DEFAULT_SITE


@dataclass(frozen=True, eq=False)
class Site:
    """A new object whenever the site changes, so that caches can go by identity."""

    site_id: str
    rules: RuleSet
    wrong_bin_rate: float = DEFAULT_WRONG_BIN_RATE
    model: storage_pb2.Model | None = None


class SiteMirror:
    def __init__(
        self,
        file: Path,
        default_rules: RuleSet,
        storage: StorageServiceStub,
        same_rules_everywhere: bool = False,
    ) -> None:
        self._file, self._storage = file, storage
        self.default_rules, self._own_rules = default_rules, not same_rules_everywhere
        self._refreshing, self._stopping = threading.Lock(), threading.Event()
        saved = self._file.read_bytes() if self._file.exists() else b""
        self._adopt(storage_pb2.ListSitesResponse.FromString(saved))

    def find(self, site_id: str) -> Site | None:
        return self._sites.get(checked_site_id(site_id))

    def get(self, site_id: str) -> Site:
        if site := self.find(site_id):
            return site
        message = f"no site {site_id!r}: make it with `wastelens site set {site_id}`"
        raise WastelensError(grpc.StatusCode.NOT_FOUND, message)

    def model_file(self, model: storage_pb2.Model) -> Path:
        return self._file.parent / "models" / model.content_sha256

    def refresh(self) -> None:
        """Fetch what has changed. A site switches only once its model is on this disk."""
        with self._refreshing:
            request = storage_pb2.ListSitesRequest(page_size=100, known_etag=self._etag)
            listing, *rest = paging.pages(self._storage.ListSites, request, _TIMEOUT_SECONDS)
            if listing.etag == self._etag:
                return
            listing.sites.extend(site for page in rest for site in page.sites)
            for site in listing.sites:
                if site.HasField("model") and not self.model_file(site.model).exists():
                    wanted = storage_pb2.ReadModelRequest(version=site.model.version)
                    parts = self._storage.ReadModel(wanted, _TIMEOUT_SECONDS)
                    write_atomically(self.model_file(site.model), b"".join(p.chunk for p in parts))
            write_atomically(self._file, listing.SerializeToString())
            self._adopt(listing)

    def follow(self) -> None:
        """Refresh every few seconds until `stop` is called."""
        outage = Outage("storage")
        while not self._stopping.is_set():
            try:
                self.refresh()
                outage.worked()
            except (grpc.RpcError, OSError, ValueError) as error:
                outage.failed(error)
            self._stopping.wait(_POLL_SECONDS)

    def stop(self) -> None:
        self._stopping.set()

    def _adopt(self, listing: storage_pb2.ListSitesResponse) -> None:
        self._sites = {DEFAULT_SITE: Site(DEFAULT_SITE, self.default_rules)} | {
            site.site_id: Site(
                site.site_id,
                parse_rule_set(site.rule_set_toml)
                if site.rule_set_toml and self._own_rules
                else self.default_rules,
                site.wrong_bin_rate,
                site.model if site.HasField("model") else None,
            )
            for site in listing.sites
        }
        self._etag = listing.etag
