"""Work on recorded batches: predictions, reports, import and replay."""
