"""Conditions: what is known of a batch at inoculation that no tag shows."""
