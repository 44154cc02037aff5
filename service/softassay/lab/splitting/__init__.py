"""Splitting a batch in two and merging two into one, with their assays, additions, samples and notes."""
