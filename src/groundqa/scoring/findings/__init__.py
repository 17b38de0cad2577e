"""Findings: mistakes that a model makes by habit, named in words."""
