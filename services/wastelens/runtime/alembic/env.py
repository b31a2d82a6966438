"""Alembic's entry point, for every service. `open_database` supplies the connection."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table=f"{context.config.attributes['service']}_schema_version",
)
context.run_migrations()
