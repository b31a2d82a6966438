"""Fetching the photos that a plan is to be scored on."""

from dataclasses import dataclass, replace
from pathlib import Path

import grpc

from wastelens.client.errors import invalid
from wastelens.client.limits import DATASET_TIMEOUT_SECONDS
from wastelens.evaluation.cases import Case
from wastelens.evaluation.plans import Plan
from wastelens.evaluation.wording import some_of
from wastelens.learning.datasets.classes import renamed
from wastelens.learning.datasets.stored import unpacked
from wastelens.learning.formats import Dataset
from wastelens.v1.datasets_pb2 import ReadDatasetRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.categories import NOT_WASTE
from wastelens.vision.decoding import ImageError


@dataclass(frozen=True)
class Exam:
    dataset: Dataset  # the whole split; a case's `photo` is a place in it
    cases: list[Case]
    has_boxes: bool
    notes: list[str]


def fetch_exam(plan: Plan, storage: StorageServiceStub, folder: Path) -> Exam:
    request = ReadDatasetRequest(version=plan.dataset.version, split=plan.split, with_content=True)
    parts = storage.ReadDataset(request, DATASET_TIMEOUT_SECONDS)
    dataset = unpacked(plan.dataset, (image for part in parts for image in part.images), folder)
    dataset = renamed(dataset, plan.request.renames)
    seen = _trained_on(plan, storage) if plan.split != "train" else set()
    cases, notes = [], []
    for number, photo in enumerate(dataset.photos):
        try:
            cases += [Case.of(number, photo)] if photo.path.name not in seen else []
        except ImageError as error:
            raise invalid(f"{photo.name}: {error}") from None
    if not cases:
        raise invalid(f"these models were trained on every {plan.split} photo of this data set")
    if left_out := len(dataset.photos) - len(cases):
        notes.append(f"{left_out} photos are left out, since a model was trained on them.")

    has_boxes, kinds = not dataset.has_class_labels, {one.kind for one in plan.entrants}
    if not has_boxes:
        if "results" in kinds:
            raise invalid(f"a results file needs boxes, and {plan.dataset.version} has none")
        cases = [replace(c, truth=c.as_whole([*c.truth.categories, NOT_WASTE][0])) for c in cases]
        notes += ["The set has no boxes: a photo's first item is judged."] * ("detector" in kinds)
    elif "classifier" in kinds:
        cases, has_boxes = [item for case in cases for item in case.single_items()], False
        notes += [f"The classifier is judged on {len(cases)} crops of the labelled boxes."] * any(
            case.crop_xyxy is not None for case in cases
        )
    names = {name for case in cases for name in case.truth.categories} - {NOT_WASTE}
    if unruled := sorted(name for name in names if not plan.rules.names(name)):
        notes.append(
            f"The rules do not name {some_of(unruled)}, so such items go to the fallback and count"
            " in no wrong-bin rate. Add them to the rules, or rename them with `dataset revise`."
        )
    return Exam(dataset, cases, has_boxes, notes)


def _trained_on(plan: Plan, storage: StorageServiceStub) -> set[str]:
    """Splitting a set anew can put a model's training photos into valid."""
    versions = {one.bundle.dataset_version for one in plan.entrants if one.kind != "results"}
    seen: set[str] = set()
    for version in versions - {""}:
        request = ReadDatasetRequest(version=version, split="train")
        try:
            for part in storage.ReadDataset(request, DATASET_TIMEOUT_SECONDS):
                seen.update(image.picture_id for image in part.images)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.NOT_FOUND:  # deleted since
                raise
    return seen
