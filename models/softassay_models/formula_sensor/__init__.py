"""A formula as a sensor: its coefficients and its interval are learnt from the assays as they come."""
