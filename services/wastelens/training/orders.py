"""A request, checked and turned into what its training needs. Importing this needs no torch."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Self

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import BaseModel, Field, ValidationError

from wastelens.training.designs import Design
from wastelens.training.errors import TrainingError
from wastelens.training.members import RECIPES, MemberRecipe
from wastelens.v1.training_pb2 import OptimiseRequest, TrainRequest

_USUAL_MINUTES = 10.0


class Schedule(BaseModel):
    minutes: Annotated[float, Field(gt=0, le=100_000)] | None = None
    steps: Annotated[int, Field(gt=0)] | None = None
    patience: int = Field(default=8, ge=0)
    batch_size: int = Field(default=16, ge=2, le=1024)
    input_side: Annotated[int, Field(ge=64, le=1920, multiple_of=32)] | None = None
    seed: int = Field(default=0, ge=0)

    def choices(self) -> dict[str, Any]:
        """As fields of a detector's recipe."""
        usual = {} if self.minutes or self.steps else {"minutes": _USUAL_MINUTES}
        return self.model_dump(exclude_none=True) | usual | {"patience": self.patience or None}


class Order(BaseModel):
    """With no design and no members, a detector is made from the bundle in `start`."""

    schedule: Schedule | None = None
    design: Design | None = None
    members: tuple[MemberRecipe, ...] = ()
    int8: bool = False
    pruned_share: Annotated[float, Field(gt=0, le=0.9)] | None = None
    # Whether it cannot be met with a classifier.
    wants_detector: bool = False

    @classmethod
    def of(cls, request: TrainRequest | OptimiseRequest) -> Self:
        fields = _given(request)
        if isinstance(request, OptimiseRequest):
            if not (request.int8 or request.HasField("pruned_share")):
                raise TrainingError("choose INT8 or pruning")
            if request.int8 and fields.get("schedule"):
                raise TrainingError("INT8 involves no training, so it takes no schedule")
        elif (start := request.WhichOneof("start")) in ("mobile", "yolo_ec", "mrs_yolo"):
            fields["design"] = fields[start] | {"name": str(start).replace("_", "-")}
        elif start == "classifier_recipe":
            if request.classifier_recipe not in RECIPES:
                raise TrainingError(f"classifier_recipe: expected one of {', '.join(RECIPES)}")
            fields["members"] = RECIPES[request.classifier_recipe]
        asked = {name for name, value in fields.items() if value}
        fields["wants_detector"] = bool(asked - {"dataset_version", "classifier_recipe", "members"})
        if fields["wants_detector"] and "members" in fields:
            raise TrainingError("a schedule is for detectors: a classifier's recipe has its own")
        try:
            return cls(**fields)
        except ValidationError as error:
            problem = error.errors()[0]
            raise TrainingError(f"{problem['loc'][-1]}: {problem['msg']}") from None

    def digest(self, inputs: str) -> str:
        return hashlib.sha256(repr((self, inputs)).encode()).hexdigest()[:12]

    def check_fits(self, name: str, has_boxes: bool) -> None:
        if has_boxes and self.members:
            raise TrainingError(f"{name} has boxes, and a classifier's recipe needs class folders")
        if self.wants_detector and not has_boxes:
            raise TrainingError(
                f"{name} has no boxes, so it trains a classifier: leave out the detector's options"
            )


class Workplace(BaseModel):
    name: str  # of the data set
    run: Path
    start: Path
    # The one that the detector is tuned to work with.
    classifier: Path
    cores: int


def _given(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)
