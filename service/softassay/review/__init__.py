"""The review before training, of files and of stored batches: its route, its text and its page."""
