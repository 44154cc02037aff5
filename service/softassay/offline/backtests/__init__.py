"""Running a stored model over past batches. The estimates are computed on demand, and never stored."""
