"""The Evaluate RPC."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import grpc

from wastelens.client.errors import invalid
from wastelens.runtime.callers import ADMINS
from wastelens.runtime.cores import Admission
from wastelens.runtime.rpc import rpc
from wastelens.v1.evaluation_pb2 import EvaluateRequest, EvaluateResponse
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceServicer
from wastelens.v1.storage_pb2 import MODEL_KIND_GAN, Site
from wastelens.v1.storage_pb2_grpc import StorageServiceStub

_MAX_EVALUATIONS = 2


@dataclass(frozen=True)
class Stand:
    """Detection and classification services that serve some made-up sites, and no one else."""

    channel: grpc.Channel
    cores: int
    # The bundles' folders, by site.
    detectors: Mapping[str, Path]
    classifiers: Mapping[str, Path]


StandOpener = Callable[[Sequence[Site]], AbstractContextManager[Stand]]


class EvaluationService(EvaluationServiceServicer):
    def __init__(
        self, storage: StorageServiceStub, open_stand: StandOpener, rules: str, cores: int
    ) -> None:
        """`rules` are for sites that have chosen none: a name or a file."""
        self._storage, self._open_stand, self._rules = storage, open_stand, rules
        self._cores = cores
        self._admission = Admission(_MAX_EVALUATIONS)

    @rpc(ADMINS)
    def Evaluate(
        self, request: EvaluateRequest, context: grpc.ServicerContext
    ) -> Iterator[EvaluateResponse]:
        # Only here, so that a server that never evaluates never loads them.
        from wastelens.evaluation.gan_runs import evaluate_gans
        from wastelens.evaluation.plans import make_plan, named_models
        from wastelens.evaluation.runs import Run
        from wastelens.learning.formats import DatasetError
        from wastelens.vision.decoding import ImageError
        from wastelens.vision.rules import RuleSetError

        with self._admission.place():
            try:
                models = named_models(request, self._storage)
                if any(model.kind == MODEL_KIND_GAN for model in models.values()):
                    gans = evaluate_gans(request, [*models.values()], self._storage, self._cores)
                    yield EvaluateResponse(evaluation=gans)
                    return
                plan = make_plan(request, models, self._storage, self._rules)
                yield from Run(plan, self._storage, self._open_stand).news()
            except (DatasetError, ImageError, RuleSetError) as error:
                raise invalid(str(error)) from None
