"""Deleting old frames and estimates where plant.toml asks for it. Assays, batches and the audit trail always stay."""
