"""Storing imported frames out of sight, so that a long import holds up no running service."""
