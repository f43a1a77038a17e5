"""Algorithms 1 and 2 for a caller who owns the loop: a live system, or a log."""
