"""Turning raw readings, results and additions into what a model takes, alike for files, the store and live sources."""
