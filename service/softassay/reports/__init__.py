"""What is said of a whole batch: its key figures, the list that compares batches by them, and its report."""
