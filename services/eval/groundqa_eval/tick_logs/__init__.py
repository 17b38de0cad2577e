"""Uploaded tick logs and their reports."""
