"""Users. Each sets their own password through a one-time link, so nobody else ever knows it."""
