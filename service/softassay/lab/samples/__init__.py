"""Samples that are logged as they are drawn, so that an analyser's results can be matched to them by id."""
