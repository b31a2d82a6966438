"""The gate: a model goes into service only if it is no worse than the one that it replaces."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import grpc
from sqlalchemy import Connection, select

from wastelens.client import WastelensError
from wastelens.client.errors import describe, invalid
from wastelens.client.limits import DATASET_TIMEOUT_SECONDS, DEFAULT_SITE
from wastelens.runtime.callers import ADMINS, READERS, caller
from wastelens.runtime.rpc import rpc
from wastelens.storage import registry, versions
from wastelens.storage.calls import Calls
from wastelens.storage.model_calls import visible_model
from wastelens.storage.registry import ALL_SITES, KIND_NAMES
from wastelens.storage.tables import datasets
from wastelens.v1.datasets_pb2 import Dataset, FindValidSetRequest
from wastelens.v1.evaluation_pb2 import Comparison, Contender, EvaluateRequest, Evaluation
from wastelens.v1.evaluation_pb2_grpc import EvaluationServiceStub
from wastelens.v1.storage_pb2 import (
    MODEL_KIND_DETECTOR,
    MODEL_KIND_GAN,
    MODEL_KIND_TAUGHT,
    Model,
    PromoteModelRequest,
    Site,
)
from wastelens.v1.types_pb2 import PROFILE_FAST

_MAIN_MEASURES = ("map50", "accuracy")
_MAX_REASON_BYTES = 1200  # a status travels in a header, which proxies keep small
_FORCE = "--force promotes it all the same."


@dataclass(frozen=True)
class _Trial:
    site_id: str
    dataset_version: str
    serving: str  # empty for the shipped model


def _refused(message: str) -> WastelensError:
    return WastelensError(grpc.StatusCode.FAILED_PRECONDITION, message)


def _is_worse(comparison: Comparison) -> bool:
    """By any amount in the main measure as served by default; in any other, beyond chance."""
    is_main = comparison.measure in _MAIN_MEASURES and comparison.profile != PROFILE_FAST
    return comparison.high < 0 or (is_main and comparison.score < comparison.other_score)


def _no_valid_set(site_id: str) -> str:
    whose, option = (f" for the site {site_id}", f" --site {site_id}") if site_id else ("", "")
    return (
        f"there is no valid set{whose}. To make one, label 50 or more photos from the camera (boxes"
        " as YOLO, COCO or VOC, or a folder for each class) and run `wastelens dataset import"
        f" FOLDER{option}`. Add `--split 0/100` if they are only to judge on."
    )


def _judging_sets(connection: Connection) -> list[Dataset]:
    """Newest first: each name's newest version, if it has classes and a valid split."""
    records = (
        select(datasets.c.record).filter_by(state=versions.READY).order_by(datasets.c.id.desc())
    )
    newest: dict[str, Dataset] = {}
    for dataset in map(Dataset.FromString, connection.scalars(records)):
        newest.setdefault(dataset.name, dataset)
    return [one for one in newest.values() if one.classes and one.image_counts.get("valid")]


def _valid_set(sets: list[Dataset], site_id: str, model: Model) -> Dataset | None:
    """The site's own; for a bundle also a shared one, by preference that which trained it."""
    if model.kind == MODEL_KIND_DETECTOR:
        sets = sorted(sets, key=lambda one: not one.box_count)
    own = [one for one in sets if site_id and one.site_id == site_id]
    shared = [one for one in sets if not one.site_id and model.kind != MODEL_KIND_TAUGHT]
    trained_on = [one for one in shared if one.name == model.dataset_version.partition("@")[0]]
    return next(iter(own + trained_on + shared), None)


def _serving(connection: Connection, site_id: str, model: Model) -> str:
    field = "model" if model.kind == MODEL_KIND_TAUGHT else KIND_NAMES[model.kind]
    own, everywhere = (registry.get_site(connection, one) for one in (site_id, ALL_SITES))
    return str(getattr(own, field).version or getattr(everywhere, field).version)


def _trials(connection: Connection, model: Model, site_id: str, named: str) -> Iterator[_Trial]:
    """For all sites, also at each that has a set of its own and would get the model."""
    serving, sets = _serving(connection, site_id, model), _judging_sets(connection)
    chosen = versions.find(connection, named)[1] if named else _valid_set(sets, site_id, model)
    if chosen:
        yield _Trial(site_id or chosen.site_id or DEFAULT_SITE, chosen.version, serving)
    if site_id == ALL_SITES and not named:
        for other in sorted({one.site_id for one in sets} - {ALL_SITES}):
            if not getattr(registry.get_site(connection, other), KIND_NAMES[model.kind]).version:
                yield from _trials(connection, model, other, "")


class PromotionCalls(Calls):
    _evaluation: EvaluationServiceStub | None

    @rpc(READERS)
    def FindValidSet(self, request: FindValidSetRequest, context: grpc.ServicerContext) -> Dataset:
        with self.database.reading() as connection:
            version = request.model_version
            model = visible_model(connection, version) if version else Model()
            site_id = caller().site_or_all(request.site_id or model.site_id)
            sets = [one for one in _judging_sets(connection) if caller().covers(one.site_id)]
        found = _valid_set(sets, site_id, model)
        if not found and not site_id:  # only sites have sets
            trained_on = model.dataset_version.partition("@")[0]
            found = min(sets, key=lambda one: one.name != trained_on, default=None)
        if not found:
            raise _refused(_no_valid_set(site_id))
        return found

    @rpc(ADMINS)
    def PromoteModel(self, request: PromoteModelRequest, context: grpc.ServicerContext) -> Site:
        with self.database.reading() as connection:
            model = visible_model(connection, request.version)
            site_id = caller().site_or_all(request.site_id or model.site_id)
            if model.kind == MODEL_KIND_GAN:
                raise invalid(f"{model.version} is a GAN, which is for `wastelens augment`")
            if model.site_id not in (site_id, ALL_SITES):
                raise invalid(f"{model.version} belongs to the site {model.site_id} alone")
            registry.check_site_exists(connection, site_id)
            serving = _serving(connection, site_id, model)
            trials = list(_trials(connection, model, site_id, request.dataset_version))
        verdicts = []
        if not request.force and serving != model.version:
            # A taught version has served at its site before, so it may go back unjudged.
            if not trials and model.kind != MODEL_KIND_TAUGHT:
                raise _refused(
                    f"{model.version} cannot be judged: {_no_valid_set(site_id)} {_FORCE}"
                )
            verdicts = [line for trial in trials for line in self._judge(model, trial, context)]
            verdicts = verdicts or [f"{model.version} was not judged: {_no_valid_set(site_id)}"]
        with self._changing() as connection:
            if trials and not request.force and _serving(connection, site_id, model) != serving:
                message = "another model went into service in the meantime: promote again"
                raise WastelensError(grpc.StatusCode.ABORTED, message)
            site = registry.promote(
                connection, registry.get_model(connection, model.version), site_id
            )
        site.verdicts.extend(verdicts)
        return site

    def _judge(self, model: Model, trial: _Trial, context: grpc.ServicerContext) -> list[str]:
        evaluation = self._evaluate(model, trial, context)
        comparisons = evaluation.comparisons
        shown = [one for one in comparisons if one.measure in _MAIN_MEASURES or _is_worse(one)]
        where = f"the {evaluation.photo_count} valid photos of {trial.dataset_version}"
        lines = [*(one.verdict for one in shown), *evaluation.notes]
        if not any(one.score or one.other_score for one in comparisons):
            head = (
                f"{model.version} cannot be judged: neither model gets anything right in {where}."
            )
        elif any(map(_is_worse, comparisons)):
            head = f"{model.version} is worse than the model in service on {where}."
        else:
            return [f"On {where}:", *(f"  {line}" for line in lines)]
        reasons = "\n  ".join([head, *lines]).encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
        raise _refused(f"{reasons}\n{_FORCE}")

    def _evaluate(self, model: Model, trial: _Trial, context: grpc.ServicerContext) -> Evaluation:
        assert self._evaluation
        is_taught = model.kind == MODEL_KIND_TAUGHT
        shipped = "classifier" if is_taught else f"shipped-{KIND_NAMES[model.kind]}"
        request = EvaluateRequest(
            contenders=[Contender(model=model.version), Contender(model=trial.serving or shipped)],
            dataset_version=trial.dataset_version,
            site_id=trial.site_id,
            scores_only=True,
        )
        news = self._evaluation.Evaluate(request, DATASET_TIMEOUT_SECONDS)
        context.add_callback(news.cancel)  # type: ignore[arg-type]
        try:
            return deque(news, maxlen=1)[0].evaluation
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNIMPLEMENTED:
                why = "storage finds no evaluation service: set WASTELENS_EVALUATION_ADDRESS"
            else:
                why = describe(error)
            raise _refused(f"{model.version} cannot be judged: {why}. {_FORCE}") from None
