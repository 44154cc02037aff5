"""Additions: what was put into or taken out of the broth by hand, which no tag shows."""
