"""Scores of uploaded challenge runs."""
