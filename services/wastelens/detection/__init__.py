"""The detection service: items, their streams and a decision for each picture."""
