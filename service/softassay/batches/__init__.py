"""Stored batches, their frames and their notes."""
