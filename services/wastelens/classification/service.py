"""The Classify and Teach RPCs."""

from collections.abc import Iterator
from functools import partial

import grpc
import numpy as np

from wastelens.classification.adapter import Adapter
from wastelens.classification.models import Models
from wastelens.classification.teacher import Teacher
from wastelens.client.errors import invalid
from wastelens.client.limits import MAX_BATCH_IMAGES, NOT_AN_IMAGE
from wastelens.runtime.callers import ADMINS, ANYONE, caller
from wastelens.runtime.cores import Admission, Cores
from wastelens.runtime.rpc import rpc
from wastelens.runtime.sites import SiteMirror
from wastelens.v1 import classification_pb2 as messages
from wastelens.v1.classification_pb2_grpc import ClassificationServiceServicer
from wastelens.vision.arrays import Pixels
from wastelens.vision.decoding import ImageError, decode
from wastelens.vision.ensemble import Ensemble

_MAX_TEACHINGS = 4


class ClassificationService(ClassificationServiceServicer):
    def __init__(
        self,
        models: Models,
        teacher: Teacher,
        sites: SiteMirror,
        cores: Cores,
        admission: Admission,
    ) -> None:
        self._models, self._teacher, self._sites = models, teacher, sites
        self._cores, self._admission = cores, admission
        self._teachings = Admission(_MAX_TEACHINGS)

    @rpc(ANYONE, is_busy=lambda service: service._admission.is_full())
    def Classify(
        self, request: messages.ClassifyRequest, context: grpc.ServicerContext
    ) -> messages.ClassifyResponse:
        if len(request.images) > MAX_BATCH_IMAGES:
            raise invalid(f"expected up to {MAX_BATCH_IMAGES} images, got {len(request.images)}")
        site = self._sites.get(caller().site(request.site_id))
        with self._admission.place(request.ByteSize()):
            ensemble, taught = self._models.of(site)
            adapter = taught.adapter if taught else None
            answers = list(self._cores.map(partial(_classify, ensemble, adapter), request.images))
        versions = (one.version for one in (site.classifier or ensemble.record, site.model) if one)
        return messages.ClassifyResponse(
            classifications=answers,
            categories=adapter.labels if adapter else ensemble.record.labels,
            model_version="+".join(versions),
            taught=adapter is not None,
        )

    @rpc(ADMINS)
    def Teach(
        self, photos: Iterator[messages.TeachRequest], context: grpc.ServicerContext
    ) -> messages.TeachResponse:
        with self._teachings.place():
            return self._teacher.teach(photos, context)


def _classify(
    ensemble: Ensemble, adapter: Adapter | None, image: messages.ImageInput
) -> messages.Classification:
    try:
        opinion = ensemble.judge(_pixels(image, ensemble.input_side))
    except ImageError as error:
        return messages.Classification(error=str(error))
    record = ensemble.record
    labels, probabilities = record.labels, opinion.probabilities
    if adapter:
        labels = adapter.labels
        probabilities = adapter.adapt(opinion.features[None], probabilities[None])[0]
    return messages.Classification(
        category=labels[probabilities.argmax()],
        confidence=probabilities.max(),
        probabilities=probabilities.tolist(),
        votes=[
            messages.Vote(
                member=member.name,
                weight=member.weight,
                category=record.labels[vote.argmax()],
                confidence=vote.max(),
            )
            for member, vote in zip(record.members, opinion.votes, strict=True)
        ],
        grades=opinion.grades,
    )


def _pixels(image: messages.ImageInput, side: int) -> Pixels:
    if not image.HasField("rgb"):
        # Twice the network's side leaves the short side enough pixels too.
        return decode(image.encoded, 2 * side).pixels
    width, height, data = image.rgb.width, image.rgb.height, image.rgb.pixels
    if min(width, height) < 1 or len(data) != 3 * width * height:
        raise ImageError(f"{NOT_AN_IMAGE}: {len(data)} bytes are not {width}x{height} RGB pixels")
    return np.frombuffer(data, np.uint8).reshape(height, width, 3)
