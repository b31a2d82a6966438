"""From a design to its network."""

from huggingface_hub.errors import HfHubHTTPError

from wastelens.training.designs import Design, MrsYolo, YoloEc
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import Network
from wastelens.training.networks.mobile import MobileNetwork
from wastelens.training.networks.mrs_yolo import MrsYoloNetwork
from wastelens.training.networks.yolo_ec import YoloEcNetwork


def build(design: Design, category_count: int, pretrained: bool) -> Network:
    if isinstance(design, MrsYolo):
        return MrsYoloNetwork(design, category_count)
    try:
        if isinstance(design, YoloEc):
            return YoloEcNetwork(design, category_count, pretrained)
        return MobileNetwork(category_count, pretrained)
    except (OSError, HfHubHTTPError) as error:
        raise TrainingError(f"cannot load the pretrained weights: {error}") from None
