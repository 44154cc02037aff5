"""REST: thin routes over the features."""
