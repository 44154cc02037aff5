"""The steps from an empty home to a live estimate."""
