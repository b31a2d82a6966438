"""Data set formats, transforms, pasting, scores and checkpoints."""
