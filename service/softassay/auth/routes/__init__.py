"""Routes for signing in, and for managing users and API tokens."""
