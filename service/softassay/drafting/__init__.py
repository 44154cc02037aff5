"""Drafting plant.toml from models, past files and a server."""
