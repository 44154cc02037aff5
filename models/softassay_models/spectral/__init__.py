"""Spectra as inputs: a calibration turns each into a few values, which are fused with the tags' estimate."""
