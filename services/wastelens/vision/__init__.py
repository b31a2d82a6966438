"""Decoding, boxes, categories, model bundles and inference back ends."""
