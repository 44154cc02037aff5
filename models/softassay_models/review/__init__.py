"""The review of past batches before training: what would be learnt from, and what looks wrong."""
