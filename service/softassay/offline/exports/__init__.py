"""Writing many stored batches as one file of tidy tables."""
