"""Instances that share a PostgreSQL database: which of them does each duty, and how each sees the others' work.

A duty is running one source, or the housekeeping (trends, trainings and retention).
"""
