"""Profiles: what an analyst has answered about one kind of lab file, kept for the next file of that kind."""
