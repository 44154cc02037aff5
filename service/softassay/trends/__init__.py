"""Trends for drawing: a batch of any length in a bounded number of points, with its peaks and gaps."""
