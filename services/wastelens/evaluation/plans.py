"""From a request to what is to be scored on what, as far as the caller may see it."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from wastelens.client import paging
from wastelens.client.channels import DEFAULT_TIMEOUT_SECONDS as _SECONDS
from wastelens.client.errors import invalid, not_found
from wastelens.client.limits import DEFAULT_SITE
from wastelens.learning.formats import SPLITS
from wastelens.runtime.callers import caller
from wastelens.v1.datasets_pb2 import Dataset, FindValidSetRequest, GetDatasetRequest
from wastelens.v1.evaluation_pb2 import Contender, EvaluateRequest
from wastelens.v1.storage_pb2 import (
    MODEL_KIND_CLASSIFIER,
    MODEL_KIND_DETECTOR,
    GetModelRequest,
    ListSitesRequest,
    Model,
    Site,
)
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.v1.types_pb2 import Profile
from wastelens.vision.rules import RuleSet, parse_rule_set, rule_set_text

_MAX_CONTENDERS = 4
_MAX_RESULTS_BYTES = 2**29
_NOT_VERSIONS = ("detector", "classifier", "shipped-detector", "shipped-classifier")


@dataclass(frozen=True)
class Entrant:
    title: str
    kind: Literal["detector", "classifier", "results"]
    site: Site  # the real one, as it would be with this model in service
    results: bytes = b""

    @property
    def bundle(self) -> Model:
        return self.site.detector if self.kind == "detector" else self.site.classifier


@dataclass(frozen=True)
class Plan:
    request: EvaluateRequest
    dataset: Dataset
    split: str
    site_id: str
    rules: RuleSet
    entrants: list[Entrant]


def named_models(request: EvaluateRequest, storage: StorageServiceStub) -> dict[str, Model]:
    _check(request)
    return {
        one.model: _visible(storage.GetModel(GetModelRequest(version=one.model), _SECONDS))
        for one in request.contenders
        if one.HasField("model") and one.model not in _NOT_VERSIONS
    }


def chosen_split(dataset: Dataset, split: str) -> str:
    if not caller().covers(dataset.site_id):
        raise not_found("no such data set at this key's sites: see `wastelens dataset list`")
    if not dataset.image_counts.get(split):
        others = ", ".join(name for name in SPLITS if dataset.image_counts.get(name))
        raise invalid(f"{dataset.version} has no split {split[:80]!r}: it has {others}")
    return split


def make_plan(
    request: EvaluateRequest,
    models: Mapping[str, Model],
    storage: StorageServiceStub,
    default_rules: str,
) -> Plan:
    first = models.get(request.contenders[0].model, Model())
    if request.dataset_version:
        dataset = storage.GetDataset(GetDatasetRequest(version=request.dataset_version), _SECONDS)
    else:
        scope = caller().site_or_all(request.site_id or first.site_id)
        question = FindValidSetRequest(site_id=scope, model_version=first.version)
        dataset = storage.FindValidSet(question, _SECONDS)
    split = chosen_split(dataset, request.split or "valid")

    site = _as_served(storage, caller().site(request.site_id or dataset.site_id or first.site_id))
    site.rule_set_toml = request.rule_set_toml or site.rule_set_toml or rule_set_text(default_rules)
    entrants = [_entrant(one, models.get(one.model), site) for one in request.contenders]
    is_classifier = {entrant.kind == "classifier" for entrant in entrants}
    if len(is_classifier) > 1:
        raise invalid("a classifier can be compared only with another classifier")
    if request.against_serving and entrants[0].kind != "results":
        serving = _entrant(Contender(model=entrants[0].kind), None, site)
        entrants += [serving] * all(serving.site != one.site or one.results for one in entrants)
    return Plan(request, dataset, split, site.site_id, parse_rule_set(site.rule_set_toml), entrants)


def _check(request: EvaluateRequest) -> None:
    if not 0 < len(request.contenders) <= _MAX_CONTENDERS:
        raise invalid(f"expected 1 to {_MAX_CONTENDERS} contenders, got {len(request.contenders)}")
    if request.profile not in Profile.values():
        raise invalid(f"profile: expected fast or accurate, got {request.profile}")
    if not 0 <= request.min_confidence <= 1:
        raise invalid(f"min_confidence: expected 0 to 1, got {request.min_confidence:g}")
    if request.robustness_photo_count < 0:
        raise invalid("robustness_photo_count: expected 0 or more")


def _visible(model: Model) -> Model:
    if model.site_id and not caller().covers(model.site_id):
        raise not_found(f"no model version {model.version!r} at this key's sites")
    return model


def _as_served(storage: StorageServiceStub, site_id: str) -> Site:
    pages = list(paging.pages(storage.ListSites, ListSitesRequest(page_size=100), _SECONDS))
    sites = {site.site_id: site for page in pages for site in page.sites}
    if site_id not in (DEFAULT_SITE, *sites):
        raise not_found(f"no site {site_id!r}: see `wastelens site list`")
    site = sites.get(site_id, Site(site_id=site_id))
    for kind in ("detector", "classifier"):
        if not getattr(site, kind).version and getattr(pages[0], kind).version:
            getattr(site, kind).CopyFrom(getattr(pages[0], kind))
    return site


def _entrant(contender: Contender, model: Model | None, serving: Site) -> Entrant:
    site = Site()
    site.CopyFrom(serving)
    if not contender.HasField("model"):
        title = contender.title[:100] or "results"
        return Entrant(title, "results", site, _unpacked(title, contender.coco_results_zlib))
    if model:
        fields = {MODEL_KIND_DETECTOR: site.detector, MODEL_KIND_CLASSIFIER: site.classifier}
        fields.get(model.kind, site.model).CopyFrom(model)
    elif contender.model.startswith("shipped-"):
        site.ClearField("detector" if contender.model == "shipped-detector" else "classifier")
    if model.kind == MODEL_KIND_DETECTOR if model else contender.model.endswith("detector"):
        return Entrant(site.detector.version or "shipped-detector", "detector", site)
    title = "+".join(filter(None, (site.classifier.version, site.model.version)))
    return Entrant(title or "shipped-classifier", "classifier", site)


def _unpacked(title: str, packed: bytes) -> bytes:
    unpacking = zlib.decompressobj()
    try:
        data = unpacking.decompress(packed, _MAX_RESULTS_BYTES)
    except zlib.error:
        raise invalid(f"{title}: expected a file compressed with zlib") from None
    if not unpacking.eof:
        raise invalid(f"{title}: expected a whole file of up to {_MAX_RESULTS_BYTES // 2**20} MB")
    return data
