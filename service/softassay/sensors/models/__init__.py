"""Stored models. Each is immutable and numbered within its name."""
