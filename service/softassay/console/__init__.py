"""The web console: static files that work through the REST routes."""
