"""The spectra of stored batches."""
