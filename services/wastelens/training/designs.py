"""Which network a detector is, and its switches. Importing this needs no torch."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, TypeAdapter


class _Design(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    usual_side: ClassVar[int]


class Mobile(_Design):
    """The shipped detector."""

    usual_side = 320
    name: Literal["mobile"] = "mobile"

    @property
    def is_pretrained(self) -> bool:
        return True


class YoloEc(_Design):
    usual_side = 416
    name: Literal["yolo-ec"] = "yolo-ec"
    backbone: Literal["efficientnet-b2", "cspdarknet53"] = "efficientnet-b2"
    # In EfficientNet's blocks. CSPDarknet53 has none.
    attention: Literal["coordinate", "squeeze-excitation"] = "coordinate"
    # Nine widths and heights in input pixels, the smallest first. Training fits them if left out.
    anchors: tuple[tuple[PositiveFloat, PositiveFloat], ...] = ()

    @property
    def is_pretrained(self) -> bool:
        return self.backbone == "efficientnet-b2"


class MrsYolo(_Design):
    usual_side = 640
    name: Literal["mrs-yolo"] = "mrs-yolo"
    block: Literal["cp", "c2f", "c3"] = "cp"
    # The two parts of a CP block.
    pool_attention: bool = True
    cutting: bool = True
    repvit: bool = True
    # `iou` is SlideLoss_IOU, and `fixed` the earlier SlideLoss with its threshold at 0.5.
    slide_loss: Literal["iou", "fixed", "none"] = "iou"

    @property
    def is_pretrained(self) -> bool:
        return False


Design = Annotated[Mobile | YoloEc | MrsYolo, Field(discriminator="name")]
DESIGNS: TypeAdapter[Design] = TypeAdapter(Design)
