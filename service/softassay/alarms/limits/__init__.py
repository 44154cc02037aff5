"""Alarm limits by analyte: for every vessel, and for single vessels, which inherit what they do not set."""
