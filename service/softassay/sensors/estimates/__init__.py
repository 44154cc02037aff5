"""Stored estimates: their history, their comparison with assays, forecasts and explanations."""
