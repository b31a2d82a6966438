"""Puts any set of services together in one process."""
