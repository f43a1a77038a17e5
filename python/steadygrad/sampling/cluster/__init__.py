"""Runs on an executor."""
