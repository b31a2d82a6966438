"""A replica's own copy of the sites' rules and models, so that no answer waits for storage."""

import hashlib
import shutil
import threading
import time
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from wastelens.client import paging
from wastelens.client.errors import not_found
from wastelens.client.limits import DEFAULT_SITE, DEFAULT_WRONG_BIN_RATE, LONG_TIMEOUT_SECONDS
from wastelens.runtime.callers import checked_site_id
from wastelens.runtime.files import remove_abandoned, write_atomically
from wastelens.runtime.keys import emptied
from wastelens.v1.storage_pb2 import ListSitesRequest, ListSitesResponse, Model, ReadModelRequest
from wastelens.v1.storage_pb2 import Site as SiteMessage
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.rules import RuleSet, parse_rule_set

_TIMEOUT_SECONDS = 10
# Calls that began before a switch still need the models from before it.
_RETIRE_AFTER_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Site:
    """A new object whenever the site changes, so that caches can go by identity."""

    site_id: str
    rules: RuleSet
    wrong_bin_rate: float = DEFAULT_WRONG_BIN_RATE
    model: Model | None = None
    # Its own or those for all sites. None for the server's own bundles.
    detector: Model | None = None
    classifier: Model | None = None


class Follower(Protocol):
    """A service that keeps the sites' models loaded."""

    def prepare(self, sites: Sequence[Site]) -> None: ...

    def keep_only(self, sites: Sequence[Site]) -> None: ...


class SiteMirror:
    def __init__(
        self,
        file: Path,
        default_rules: RuleSet,
        storage: StorageServiceStub,
        same_rules_everywhere: bool = False,
    ) -> None:
        self._file, self._storage, self._folder = file, storage, file.parent / "models"
        self.default_rules, self._own_rules = default_rules, not same_rules_everywhere
        self.followers: list[Follower] = []
        self._refreshing = threading.Lock()
        saved = self._file.read_bytes() if self._file.exists() else b""
        self._listing = ListSitesResponse.FromString(saved)
        self._sites = self._sites_in(self._listing)
        self._switched_at: float | None = time.monotonic()

    def is_whole(self) -> bool:
        return bool(self._listing.etag)

    def find(self, site_id: str) -> Site | None:
        return self._sites.get(checked_site_id(site_id))

    def get(self, site_id: str) -> Site:
        if site := self.find(site_id):
            return site
        raise not_found(f"no site {site_id!r}: make it with `wastelens site set {site_id}`")

    def all(self) -> list[Site]:
        return list(self._sites.values())

    def get_or_new(self, site_id: str) -> Site:
        return self.find(site_id) or self._site(SiteMessage(site_id=site_id), self._listing)

    def model_file(self, model: Model) -> Path:
        """Fetched if need be: a command on this data folder may have renewed the list alone."""
        file = self._folder / model.content_sha256
        if not file.exists():
            write_atomically(file, self._download(model))
        return file

    def bundle_folder(self, model: Model) -> Path:
        folder = self._folder / f"{model.content_sha256}.bundle"
        with zipfile.ZipFile(self.model_file(model)) as archive:
            for name in archive.namelist():  # storage takes plain names only
                if not (folder / name).exists():
                    write_atomically(folder / name, archive.read(name))
        return folder

    def refresh(self) -> None:
        """Fetch what has changed. A model serves only once it is here and loaded.

        One that cannot be holds up no other change: its failure is raised after those are made.
        """
        with self._refreshing:
            old = self._listing
            request = ListSitesRequest(page_size=100, known_etag=old.etag)
            listing, *rest = paging.pages(self._storage.ListSites, request, _TIMEOUT_SECONDS)
            if listing.etag == old.etag:
                return
            listing.sites.extend(site for page in rest for site in page.sites)
            if old.sites and not listing.sites:
                raise emptied("sites", self._file)
            failures = self._prepare(listing)
            if failures:
                listing.etag = "incomplete"
            # With no earlier models to keep, it would serve the wrong ones.
            if listing != old and (old.etag or not failures):
                write_atomically(self._file, listing.SerializeToString())
                self._listing, self._sites = listing, self._sites_in(listing)
                self._switched_at = time.monotonic()
            if failures:
                raise next(iter(failures.values()))

    def _prepare(self, listing: ListSitesResponse) -> dict[str, Exception]:
        """Puts the earlier model back into `listing` wherever a new one fails."""
        failures: dict[str, Exception] = {}
        earlier = {site.site_id: site for site in self._listing.sites}
        places: list[tuple[Any, Any, str]] = [
            *((listing, self._listing, kind) for kind in ("detector", "classifier")),
            *(
                (site, earlier.get(site.site_id, SiteMessage()), kind)
                for site in listing.sites
                for kind in ("model", "detector", "classifier")
            ),
        ]
        for new, old, kind in places:
            model = getattr(new, kind)
            if model.version and model != getattr(old, kind) and model.version not in failures:
                try:
                    for follower in self.followers:
                        follower.prepare([Site("", self.default_rules, **{kind: model})])
                except Exception as error:
                    failures[model.version] = error
            if model.version in failures:
                model.CopyFrom(getattr(old, kind))
        return failures

    def retire(self, after_seconds: float = _RETIRE_AFTER_SECONDS) -> None:
        """Unload and delete the models that have been out of service for a while."""
        with self._refreshing:
            since = self._switched_at
            if since is None or time.monotonic() - since < after_seconds:
                return
            self._switched_at, sites = None, self.all()
            for follower in self.followers:
                follower.keep_only(sites)
            models = (m for s in sites for m in (s.model, s.detector, s.classifier) if m)
            wanted = {model.content_sha256 for model in models}
            for path in self._folder.glob("[!.]*"):
                if path.stem not in wanted:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            remove_abandoned(self._folder)

    def _download(self, model: Model) -> Iterator[bytes]:
        digest, request = hashlib.sha256(), ReadModelRequest(version=model.version)
        for part in self._storage.ReadModel(request, LONG_TIMEOUT_SECONDS):
            digest.update(part.chunk)
            yield part.chunk
        if digest.hexdigest() != model.content_sha256:
            raise OSError(f"the stored model {model.version} does not match its hash")

    def _sites_in(self, listing: ListSitesResponse) -> dict[str, Site]:
        listed = (SiteMessage(site_id=DEFAULT_SITE), *listing.sites)
        return {site.site_id: self._site(site, listing) for site in listed}

    def _site(self, site: SiteMessage, listing: ListSitesResponse) -> Site:
        def first(*models: Model) -> Model | None:
            return next((model for model in models if model.version), None)

        own_rules = site.rule_set_toml and self._own_rules
        return Site(
            site.site_id,
            parse_rule_set(site.rule_set_toml) if own_rules else self.default_rules,
            site.wrong_bin_rate or DEFAULT_WRONG_BIN_RATE,
            first(site.model),
            first(site.detector, listing.detector),
            first(site.classifier, listing.classifier),
        )
