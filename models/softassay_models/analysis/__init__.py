"""Judging and explaining trained models."""
