"""The Teach RPC's work: photos in, a stored model version and a report out."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import grpc
import numpy as np

from wastelens.classification import teaching
from wastelens.classification.examples import Example, to_jpeg
from wastelens.classification.names import check_new_names
from wastelens.classification.report import teach_report
from wastelens.classification.site_model import SiteModel
from wastelens.client import WastelensError
from wastelens.client.errors import invalid
from wastelens.runtime.cores import Cores, map_ahead
from wastelens.runtime.sites import Site, SiteMirror, checked_site_id
from wastelens.v1.classification_pb2 import TeachRequest, TeachResponse
from wastelens.v1.detection_pb2 import DetectRequest
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.storage_pb2 import CreateModelRequest, Model
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import PROFILE_FAST
from wastelens.vision.anchors import Anchors
from wastelens.vision.arrays import Pixels
from wastelens.vision.categories import category_name
from wastelens.vision.decoding import decode
from wastelens.vision.ensemble import Ensemble
from wastelens.vision.resizing import item_crop, resized

_PHOTO_LONG_SIDE = 640
_MIN_ITEM_CONFIDENCE = 0.1
_TIMEOUT_SECONDS = 30
_LOADED_MODELS = 32


class Teacher:
    def __init__(
        self,
        ensemble: Ensemble,
        anchors: Anchors,
        sites: SiteMirror,
        detection: DetectionServiceStub,
        storage: StorageServiceStub,
        cores: Cores,
    ) -> None:
        self._ensemble, self._anchors, self._sites = ensemble, anchors, sites
        self._detection, self._storage, self._cores = detection, storage, cores
        self._loaded = lru_cache(_LOADED_MODELS)(self._load)

    def model_of(self, site: Site) -> SiteModel | None:
        return self._loaded(self._sites.model_file(site.model)) if site.model else None

    def teach(self, photos: Iterator[TeachRequest], context: grpc.ServicerContext) -> TeachResponse:
        first = next(photos, None)
        if first is None:
            raise invalid("there are no photos to teach from")
        site_id = checked_site_id(first.site_id)
        photos = itertools.islice(itertools.chain([first], photos), teaching.MAX_PHOTOS + 1)
        with ThreadPoolExecutor(self._cores.count + 1) as pool:
            new = list(map_ahead(pool, self._example, photos, 2 * self._cores.count))
        if len(new) > teaching.MAX_PHOTOS:
            raise invalid(f"too many photos: the limit is {teaching.MAX_PHOTOS}")

        self._sites.refresh()
        site = self._sites.find(site_id) or Site(site_id, self._sites.default_rules)
        serving = self.model_of(site)
        earlier = serving.examples if serving else []
        examples = teaching.merge_examples(earlier, new)
        check_new_names((e.category for e in new), self._ensemble.record.labels, site.rules)
        labels = teaching.site_labels(self._ensemble.record.labels, examples)
        kept = [example for example in earlier if example in examples]
        before = teaching.cross_validate(labels, examples, kept, self._anchors)
        after = teaching.cross_validate(labels, examples, examples, self._anchors)
        content = self._fitted(examples).to_bytes()

        if not context.is_active():
            raise WastelensError(grpc.StatusCode.CANCELLED, "the caller gave up")
        report = teach_report(site, before, after)
        model = Model(
            site_id=site_id,
            parent_version=site.model.version if site.model else "",
            photo_count=report.photo_count,
            accuracy=report.accuracy_after,
            calibration=after.to_message(),
        )
        request = CreateModelRequest(model=model, content=content)
        report.model_version = self._storage.CreateModel(request, _TIMEOUT_SECONDS).version
        self._sites.refresh()
        return report

    def _example(self, photo: TeachRequest) -> Example:
        name = photo.name[-300:] or "a photo"
        try:
            category = category_name(photo.category)
            pixels = self._cores.run(lambda: decode(photo.image, _PHOTO_LONG_SIDE).pixels)
        except ValueError as error:
            raise invalid(f"{name}: {error}") from None
        side = self._ensemble.input_side
        whole = resized(pixels, side, side)
        crop = self._main_item(pixels, side)
        views = to_jpeg(whole), to_jpeg(whole if crop is None else crop)
        return self._cores.run(lambda: Example.of(category, name, views, self._ensemble))

    def _main_item(self, pixels: Pixels, side: int) -> Pixels | None:
        request = DetectRequest(
            image=to_jpeg(pixels),
            profile=PROFILE_FAST,
            min_confidence=_MIN_ITEM_CONFIDENCE,
            record=False,
        )
        items = self._detection.Detect(request, _TIMEOUT_SECONDS).items
        if not items:
            return None
        box = items[0].box
        return item_crop(pixels, np.array([box.left, box.top, box.right, box.bottom]), side)

    def _fitted(self, examples: list[Example]) -> SiteModel:
        record = self._ensemble.record
        labels = teaching.site_labels(record.labels, examples)
        return SiteModel(record.version, examples, teaching.learn(labels, examples, self._anchors))

    def _load(self, path: Path) -> SiteModel:
        model = SiteModel.load(path)
        if model.ensemble_version == self._ensemble.record.version:
            return model
        # Taught on another ensemble, whose features mean nothing to this one.
        seen_again = self._cores.map(
            lambda old: Example.of(old.category, old.name, old.views, self._ensemble),
            model.examples,
        )
        return self._fitted(list(seen_again))
