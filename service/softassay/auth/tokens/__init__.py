"""API tokens. Only their hashes are stored."""
