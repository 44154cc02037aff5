"""Runs the revisions on the service's connection, inside the transaction that the service began."""

from alembic import context

from softassay.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
