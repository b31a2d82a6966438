"""The members of the classifier ensembles. Importing this needs no torch."""

from dataclasses import dataclass

from wastelens.vision.fusion import CROP_SIDE

DINOV2_SMALL = "facebook/dinov2-small"


@dataclass(frozen=True)
class MemberRecipe:
    name: str
    backbone: str
    side: int
    # 0 keeps the backbone as it was pretrained.
    fine_tune_epochs: int = 0


SHIPPED_MEMBERS = (
    MemberRecipe("dinov2-small", DINOV2_SMALL, CROP_SIDE),
    MemberRecipe("efficientnet-b0", "efficientnet_b0.ra_in1k", CROP_SIDE),
)
_INCEPTION = MemberRecipe("inception-v3", "inception_v3.tv_in1k", 299)
_EFFICIENTNET_B2 = MemberRecipe("efficientnet-b2", "efficientnet_b2.ra_in1k", 260)
RECIPES = {
    "incepx": (_INCEPTION, MemberRecipe("xception", "legacy_xception.tf_in1k", 299)),
    # For where Xception's weights cannot be had.
    "inception-efficientnet": (_INCEPTION, _EFFICIENTNET_B2),
    "dinov2-tuned": (
        MemberRecipe("dinov2-small", DINOV2_SMALL, 224, fine_tune_epochs=5),
        _EFFICIENTNET_B2,
    ),
}
