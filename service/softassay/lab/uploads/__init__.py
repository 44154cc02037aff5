"""Files of assays and of additions: previewed, then stored whole or not at all."""
