"""Formulas as sensors, for a plant that has no past batches to train on."""
