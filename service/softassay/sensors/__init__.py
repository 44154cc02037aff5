"""Sensors: model versions that run on vessels, their estimates and their performance."""
