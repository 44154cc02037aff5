"""Estimates for rows that a caller sends, over our own route and the Open Inference Protocol. Nothing is stored."""
