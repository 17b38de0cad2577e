"""Runs: requests for a dataset."""
