"""The database's revisions, installed as softassay_migrations."""
