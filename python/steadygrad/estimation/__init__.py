"""Gradients from samples: runs of a model, and streams of steps."""
