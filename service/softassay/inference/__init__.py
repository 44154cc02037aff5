"""Estimates for rows that a caller sends, whatever the protocol."""
