"""The detectors' networks, each with its loss."""
