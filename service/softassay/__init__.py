"""Soft sensors for fermenters and bioreactors."""
