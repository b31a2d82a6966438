"""The Teach RPC's work: photos in, a stored model version and a report out."""

import hashlib
import io
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
import numpy as np

from wastelens.classification import teaching
from wastelens.classification.examples import Example
from wastelens.classification.models import Models
from wastelens.classification.names import check_new_names
from wastelens.classification.report import teach_report
from wastelens.client import WastelensError
from wastelens.client.errors import invalid
from wastelens.client.limits import LONG_TIMEOUT_SECONDS
from wastelens.client.transfers import model_upload
from wastelens.runtime.boxes import checked_shares
from wastelens.runtime.callers import caller
from wastelens.runtime.cores import Cores, map_ahead
from wastelens.runtime.rpc import check_still_wanted
from wastelens.runtime.sites import Site, SiteMirror
from wastelens.v1.classification_pb2 import TeachRequest, TeachResponse
from wastelens.v1.detection_pb2 import DetectRequest
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub
from wastelens.v1.storage_pb2 import MODEL_KIND_TAUGHT, Model
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import PROFILE_FAST
from wastelens.vision.arrays import Pixels
from wastelens.vision.categories import category_name
from wastelens.vision.decoding import decode, to_jpeg
from wastelens.vision.ensemble import Ensemble
from wastelens.vision.resizing import item_crop, resized

_PHOTO_LONG_SIDE = 640
_MIN_ITEM_CONFIDENCE = 0.1
_TIMEOUT_SECONDS = 30


class Teacher:
    def __init__(
        self,
        models: Models,
        sites: SiteMirror,
        detection: DetectionServiceStub,
        storage: StorageServiceStub,
        cores: Cores,
    ) -> None:
        self._models, self._sites = models, sites
        self._detection, self._storage, self._cores = detection, storage, cores

    def teach(self, photos: Iterator[TeachRequest], context: grpc.ServicerContext) -> TeachResponse:
        first = next(photos, None)
        if first is None:
            raise invalid("there are no photos to teach from")
        self._sites.refresh()
        site = self._sites.get_or_new(caller().site(first.site_id))
        ensemble, _ = self._models.of(site)
        photos = itertools.islice(itertools.chain([first], photos), teaching.MAX_PHOTOS + 1)
        with ThreadPoolExecutor(self._cores.count + 1) as pool:
            new = list(
                map_ahead(
                    pool, partial(self._example, site, ensemble), photos, 2 * self._cores.count
                )
            )
        if len(new) > teaching.MAX_PHOTOS:
            raise invalid(f"too many photos: the limit is {teaching.MAX_PHOTOS}")

        # Another lesson, or an erase, may have come while the photos did.
        self._sites.refresh()
        site = self._sites.get_or_new(site.site_id)
        now_serving, serving = self._models.of(site)
        if now_serving is not ensemble:
            message = f"the classifier of {site.site_id} changed in the meantime: teach again"
            raise WastelensError(grpc.StatusCode.ABORTED, message)
        earlier = serving.examples if serving else []
        examples = teaching.merge_examples(earlier, new)
        check_new_names((e.category for e in new), ensemble.record.labels, site.rules)
        labels = teaching.site_labels(ensemble.record.labels, examples)
        kept = [example for example in earlier if example in examples]
        before = teaching.cross_validate(labels, examples, kept, ensemble.anchors)
        after = teaching.cross_validate(labels, examples, examples, ensemble.anchors)
        content = io.BytesIO(ensemble.fitted(examples).to_bytes())

        check_still_wanted(context)
        report = teach_report(site, before, after)
        model = Model(
            kind=MODEL_KIND_TAUGHT,
            site_id=site.site_id,
            parent_version=site.model.version if site.model else "",
            photo_count=report.photo_count,
            accuracy=report.accuracy_after,
            calibration=after.to_message(),
        )
        picture_ids = {example.picture_id for example in examples} - {""}
        upload = model_upload(model, content, picture_ids, first.keep_out_of_service)
        report.model_version = self._storage.UploadModel(upload, LONG_TIMEOUT_SECONDS).version
        self._sites.refresh()
        return report

    def _example(self, site: Site, ensemble: Ensemble, photo: TeachRequest) -> Example:
        name = photo.name[-300:] or "a photo"
        long_side = _PHOTO_LONG_SIDE * (2 if photo.HasField("box") else 1)
        try:
            category = category_name(photo.category)
            pixels = self._cores.run(lambda: decode(photo.image, long_side).pixels)
        except ValueError as error:
            raise invalid(f"{name}: {error}") from None
        side = ensemble.input_side
        if photo.HasField("box"):
            # The rest of the picture may show other items.
            xyxy = np.multiply(checked_shares(name, photo.box), pixels.shape[1::-1] * 2)
            whole, crop = item_crop(pixels, xyxy, side), None
        else:
            whole, crop = resized(pixels, side, side), self._main_item(site, pixels, side)
        views = to_jpeg(whole), to_jpeg(whole if crop is None else crop)
        picture_id = hashlib.sha256(photo.image).hexdigest()
        return self._cores.run(lambda: Example.of(category, name, picture_id, views, ensemble))

    def _main_item(self, site: Site, pixels: Pixels, side: int) -> Pixels | None:
        request = DetectRequest(
            image=to_jpeg(pixels),
            profile=PROFILE_FAST,
            min_confidence=_MIN_ITEM_CONFIDENCE,
            record=False,
            # A site that this lesson will make has no detector of its own.
            site_id=site.site_id if site.detector and self._sites.find(site.site_id) else "",
        )
        items = self._detection.Detect(request, _TIMEOUT_SECONDS).items
        if not items:
            return None
        box = items[0].box
        return item_crop(pixels, np.array([box.left, box.top, box.right, box.bottom]), side)
