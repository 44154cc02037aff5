"""Alarm limits by analyte: for one vessel, or for every vessel that has none of its own."""
