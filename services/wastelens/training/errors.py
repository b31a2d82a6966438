"""Apart from the rest, so that catching it imports no torch."""


class TrainingError(RuntimeError):
    """The training cannot go on."""
