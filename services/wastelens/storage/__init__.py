"""The storage service: sites and their models."""
