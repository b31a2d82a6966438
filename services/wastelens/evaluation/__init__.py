"""Scores, comparisons and reports for models on labelled photos."""
