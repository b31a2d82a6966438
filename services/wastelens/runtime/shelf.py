"""The bundles of one kind that a replica has loaded."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, Literal, Protocol, TypeVar

from wastelens.runtime.sites import Site, SiteMirror
from wastelens.v1.storage_pb2 import Model
from wastelens.vision.backends import Network


class _Runnable(Protocol):
    @property
    def networks(self) -> Sequence[Network]: ...


Loaded = TypeVar("Loaded", bound=_Runnable)


class Shelf(Generic[Loaded]):
    """Loads a promoted bundle before any site switches to it, so that no request waits or fails."""

    def __init__(
        self,
        kind: Literal["detector", "classifier"],
        own_folder: Path,
        load: Callable[[Path], Loaded],
        sites: SiteMirror,
    ) -> None:
        self._kind, self._load, self._sites = kind, load, sites
        # By content. The server's own bundle has the empty name.
        self._loaded, self._loading = {"": load(own_folder)}, threading.Lock()
        sites.followers.append(self)

    def of(self, site: Site) -> Loaded:
        model = self._model(site)
        if model is None:
            return self._loaded[""]
        if (loaded := self._loaded.get(model.content_sha256)) is None:
            with self._loading:
                loaded = self._loaded.get(model.content_sha256)
                loaded = loaded or self._load(self._sites.bundle_folder(model))
                self._loaded[model.content_sha256] = loaded
        return loaded

    def check(self) -> None:
        self._check(self._sites.all())

    def prepare(self, sites: Sequence[Site]) -> None:
        self._check([site for site in sites if self._model(site)])

    def _check(self, sites: Sequence[Site]) -> None:
        for loaded in {id(one): one for one in map(self.of, sites)}.values():
            for network in loaded.networks:
                network.check()

    def keep_only(self, sites: Sequence[Site]) -> None:
        wanted = {"", *(model.content_sha256 for model in map(self._model, sites) if model)}
        with self._loading:
            retired = [self._loaded.pop(name) for name in self._loaded.keys() - wanted]
            kept = [network for loaded in self._loaded.values() for network in loaded.networks]
        for network in (network for loaded in retired for network in loaded.networks):
            if network not in kept:
                network.retire()

    def _model(self, site: Site) -> Model | None:
        return site.detector if self._kind == "detector" else site.classifier
