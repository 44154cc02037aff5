"""Calculated tags: formulas over tags and conditions. docs/formulas.md describes the language.

`syntax` parses a formula, `compiler` checks its names and units, and the resulting `program` calculates it. Nothing
here reads a file or the database, and no formula is ever run as Python.
"""
