"""Durable jobs: a table that callers see, and workers that DBOS hands the work to."""
