"""From backbones and their cached features to a classifier bundle."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from wastelens.learning.export import to_onnx, with_half_weights, with_int8_matmuls
from wastelens.training.backbones import Backbone
from wastelens.training.features import GRADE_PAIRS, Extractor, Features
from wastelens.training.heads import Head, train_head
from wastelens.training.members import MemberRecipe
from wastelens.training.weighting import accuracy, fit_temperature, search_weights
from wastelens.vision.anchors import Anchors
from wastelens.vision.arrays import Floats
from wastelens.vision.bundles import Bundle, ClassifierRecord, Member, version_of
from wastelens.vision.ensemble import combine

_ANCHORS_PER_LABEL = 50

logger = logging.getLogger(__name__)


class EnsembleBuilder:
    """Keeps its backbones and features in `run`, so that finished work is not done again."""

    def __init__(
        self,
        members: Sequence[MemberRecipe],
        labels: tuple[str, ...],
        run: Path,
        cores: int,
        make_backbone: Callable[[MemberRecipe], Backbone] = lambda m: Backbone(m.backbone, m.side),
    ) -> None:
        self._members, self._labels = members, labels
        self._backbones = [run / f"{member.name}.onnx" for member in members]
        run.mkdir(parents=True, exist_ok=True)
        for member, path in zip(members, self._backbones, strict=True):
            if not path.exists():
                _export_backbone(make_backbone(member), member.side, path)
        sides = [member.side for member in members]
        self.extractor = Extractor(
            list(zip(self._backbones, sides, strict=True)), labels, run, cores
        )

    def build(
        self,
        train: Features,
        valid: Features,
        folder: Path,
        data: tuple[str, ...],
        rendered: Sequence[int] = (),
    ) -> Bundle[ClassifierRecord]:
        heads = [train_head(train, columns, rendered) for columns in self.extractor.columns]
        votes = self.votes(heads, valid)
        weights = search_weights(votes, valid.categories)
        temperature = fit_temperature(votes, weights, valid.categories)
        answers = dict(zip((m.name for m in self._members), votes, strict=True))
        answers["ensemble"] = combine(votes, weights, temperature)
        scores = {
            f"valid_accuracy/{name}": round(100 * accuracy(answer, valid.categories), 1)
            for name, answer in answers.items()
        }
        logger.info("%s: %s, weights %s", folder.name, scores, weights.round(3))

        folder.mkdir(parents=True, exist_ok=True)
        for member, backbone, head in zip(self._members, self._backbones, heads, strict=True):
            onnx.save(_joined(onnx.load(backbone), head), folder / f"{member.name}.onnx")
        anchors = _anchor_rows(train)
        Anchors(
            heads[0].answer(anchors.vectors[:, self.extractor.columns[0]])[0],
            combine(self.votes(heads, anchors), weights, temperature),
            anchors.categories.argmax(1),
        ).save(folder)
        record = ClassifierRecord(
            version=version_of("classifier", folder),
            labels=self._labels,
            data=data,
            scores=scores,
            members=tuple(
                Member(name=member.name, side=member.side, weight=round(weight, 4))
                for member, weight in zip(self._members, weights, strict=True)
            ),
            grades=GRADE_PAIRS if train.grades.any() else (),
            temperature=round(temperature, 3),
        )
        bundle = Bundle(folder, record)
        bundle.save_record()
        return bundle

    def votes(self, heads: Sequence[Head], features: Features) -> Floats:
        members = zip(heads, self.extractor.columns, strict=True)
        return np.stack([head.answer(features.vectors[:, columns])[1] for head, columns in members])


def _export_backbone(backbone: Backbone, side: int, path: Path) -> None:
    example = torch.zeros(1, side, side, 3, dtype=torch.uint8)
    model = to_onnx(backbone, example, "pixels", ["vectors"])
    partial = path.with_suffix(".partial")
    onnx.save(
        with_half_weights(with_int8_matmuls(model) if backbone.is_transformer else model), partial
    )
    partial.replace(path)


def _joined(backbone: onnx.ModelProto, head: Head) -> onnx.ModelProto:
    outputs = ["features", "categories", "grades"]
    model = with_half_weights(to_onnx(head, head.mean[None], "head_input", outputs))
    model = onnx.compose.add_prefix(model, "head/", rename_inputs=False, rename_outputs=False)
    model.ir_version = backbone.ir_version
    return onnx.compose.merge_models(backbone, model, [("vectors", "head_input")])


def _anchor_rows(train: Features) -> Features:
    certain = np.flatnonzero(train.categories.sum(1) == 1)
    shuffled = np.random.default_rng(0).permutation(certain)
    by_label = (shuffled[column[shuffled]][:_ANCHORS_PER_LABEL] for column in train.categories.T)
    return train[np.concatenate(list(by_label))]
