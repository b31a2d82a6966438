"""Experiments that span services: each trains, scores, and keeps a table of finished rows."""
