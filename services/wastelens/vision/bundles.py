"""A model on disk: ONNX files and one record of all else that running them takes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter

RECORD_FILE = "record.json"
USUAL_DETECTOR_WEIGHT = 0.25
SHIPPED_DETECTOR = Path(__file__).parent / "models" / "detector"
SHIPPED_CLASSIFIER = Path(__file__).parent / "models" / "classifier"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Record(_Part):
    format_version: Literal[1] = 1
    version: str
    labels: tuple[str, ...]
    # Scaling and normalisation are inside the networks.
    preprocessing: Literal["rgb-uint8-nhwc-bilinear"] = "rgb-uint8-nhwc-bilinear"
    licence: str = "Apache-2.0"
    data: tuple[str, ...]
    scores: dict[str, float] = {}


class Thresholds(_Part):
    # The least confidence at which an item is listed.
    item: float
    # The least chance of a hazardous item at which one is reported.
    hazard: float


class DetectorRecord(Record):
    kind: Literal["detector"] = "detector"
    long_side: int
    # Where the `fast` profile can look at fewer pixels than the network was trained on.
    fast_long_side: int | None = None
    # The `accurate` profile also looks at these sizes: at the last only if no item is large.
    mirrored_long_side: int
    closer_long_side: int
    closest_long_side: int
    side_multiple: int
    fast: Thresholds
    accurate: Thresholds
    # The labels that a site's own photos taught it. The others are left from its first training.
    site_labels: tuple[str, ...] = ()
    # Its say beside the classifier's, on the categories that both know.
    detector_weight: float = USUAL_DETECTOR_WEIGHT

    @property
    def fast_side(self) -> int:
        return self.fast_long_side or self.long_side


class Member(_Part):
    name: str
    side: int
    weight: float


class ClassifierRecord(Record):
    kind: Literal["classifier"] = "classifier"
    # Each has the file NAME.onnx. The first one's features are those that teaching uses.
    members: tuple[Member, ...]
    # Pairs of category and grade, in the order of the networks' `grades` output.
    grades: tuple[tuple[str, str], ...]
    # Calibrates the members' weighted average.
    temperature: float


class GanRecord(Record):
    """`labels` are its classes. A GAN that draws whole scenes has none."""

    kind: Literal["gan"] = "gan"
    network: str
    objective: str
    latent_size: int
    steps: int
    # The photos that it learnt from, which its pictures must never be judged beside.
    picture_ids: tuple[str, ...]


R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Bundle(Generic[R]):
    folder: Path
    record: R

    def save_record(self) -> None:
        (self.folder / RECORD_FILE).write_text(self.record.model_dump_json(indent=2) + "\n")


def load_bundle(folder: Path, kind: type[R]) -> Bundle[R]:
    return Bundle(folder, kind.model_validate_json((folder / RECORD_FILE).read_bytes()))


def load_record(folder: Path) -> DetectorRecord | ClassifierRecord:
    either: TypeAdapter[DetectorRecord | ClassifierRecord]
    either = TypeAdapter(DetectorRecord | ClassifierRecord)
    return either.validate_json((folder / RECORD_FILE).read_bytes())


def version_of(name: str, folder: Path) -> str:
    """A name that changes whenever the weights in `folder` do."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.onnx")):
        digest.update(path.read_bytes())
    return f"{name}-{digest.hexdigest()[:8]}"
