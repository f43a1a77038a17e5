"""Runs of a model under a policy: sample, weigh and pull back, on threads or a cluster."""
