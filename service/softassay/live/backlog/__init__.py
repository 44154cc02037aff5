"""Filling a gap with pushed readings that arrive after later ones."""
