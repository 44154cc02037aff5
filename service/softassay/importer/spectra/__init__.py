"""Reading users' spectra and calibration standards."""
