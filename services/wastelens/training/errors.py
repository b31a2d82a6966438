"""Apart from the rest, so that catching it imports no torch."""

from wastelens.learning.environment import INSTALL_ADVICE, missing_libraries


class TrainingError(RuntimeError):
    """The training cannot go on."""


def check_train_extra() -> None:
    if missing := missing_libraries():
        raise TrainingError(f"training needs {missing[0]}: {INSTALL_ADVICE}")
