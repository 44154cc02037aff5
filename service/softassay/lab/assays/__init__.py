"""Assays: lab results, and their corrections."""
