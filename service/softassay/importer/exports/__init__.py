"""The tables of an export of many batches, and reading them back."""
