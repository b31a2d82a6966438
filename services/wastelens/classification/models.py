"""A classifier bundle as the service uses it, with the sites' corrections to it."""

import threading
from collections.abc import Hashable, Sequence
from pathlib import Path

from cachetools import LRUCache, cached

from wastelens.classification import teaching
from wastelens.classification.examples import Example
from wastelens.classification.site_model import SiteModel
from wastelens.runtime.cores import Cores
from wastelens.runtime.shelf import Shelf
from wastelens.runtime.sites import Site, SiteMirror
from wastelens.vision.anchors import Anchors
from wastelens.vision.backends import NetworkLoader
from wastelens.vision.bundles import ClassifierRecord, load_bundle
from wastelens.vision.ensemble import Ensemble

_LOADED_MODELS = 32


class ServingEnsemble(Ensemble):
    def __init__(self, folder: Path, load: NetworkLoader) -> None:
        super().__init__(load_bundle(folder, ClassifierRecord), load)
        self.anchors = Anchors.load(folder)

    def fitted(self, examples: list[Example]) -> SiteModel:
        labels = teaching.site_labels(self.record.labels, examples)
        return SiteModel(
            self.record.version, examples, teaching.learn(labels, examples, self.anchors)
        )


class Models:
    def __init__(self, ensembles: Shelf[ServingEnsemble], sites: SiteMirror, cores: Cores) -> None:
        self._ensembles, self._sites, self._cores = ensembles, sites, cores
        self._loaded: LRUCache[Hashable, SiteModel | None] = LRUCache(_LOADED_MODELS)
        self._loading = threading.Condition()
        # With the condition, callers that miss together wait for one loading.
        self._taught = cached(self._loaded, condition=self._loading)(self._load)
        sites.followers.append(self)

    def of(self, site: Site) -> tuple[ServingEnsemble, SiteModel | None]:
        ensemble = self._ensembles.of(site)
        return ensemble, site.model and self._taught(self._sites.model_file(site.model), ensemble)

    def prepare(self, sites: Sequence[Site]) -> None:
        for site in sites:
            if site.model:
                self._sites.model_file(site.model)

    def keep_only(self, sites: Sequence[Site]) -> None:
        """The cache would keep a retired ensemble loaded, and an erased photo in memory."""
        wanted = {
            (self._sites.model_file(site.model), self._ensembles.of(site))
            for site in sites
            if site.model
        }
        with self._loading:
            for key in self._loaded.keys() - wanted:
                del self._loaded[key]

    def _load(self, path: Path, ensemble: ServingEnsemble) -> SiteModel | None:
        model = SiteModel.load(path)
        if model.ensemble_version == ensemble.record.version:
            return model
        # Taught on another ensemble, whose features mean nothing to this one.
        seen_again = self._cores.map(
            lambda old: Example.of(old.category, old.name, old.picture_id, old.views, ensemble),
            model.examples,
        )
        return ensemble.fitted(list(seen_again)) if model.examples else None
