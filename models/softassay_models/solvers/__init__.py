"""Kernels, and the solvers of the regressions."""
