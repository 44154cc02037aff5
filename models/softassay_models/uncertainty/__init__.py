"""Intervals, lab correction and forecast bands."""
