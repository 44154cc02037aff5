"""What people report about a batch: assays, samples and additions, one at a time or as a file."""
