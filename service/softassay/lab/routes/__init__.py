"""Routes for assays, samples, additions and their files."""
