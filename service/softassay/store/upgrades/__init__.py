"""Upgrading a database to the format of this release. docs/storage.md says how to add a migration."""
