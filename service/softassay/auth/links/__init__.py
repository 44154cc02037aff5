"""One-time links, which make the first administrator, set a user's password, or sign the demo's user in."""
