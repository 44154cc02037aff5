"""The result of `evaluate`, as figures and as a page."""
