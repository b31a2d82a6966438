"""Where a training says how far it is."""

import logging


def show_progress() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.ERROR)
    logging.getLogger("wastelens.training").setLevel(logging.INFO)
