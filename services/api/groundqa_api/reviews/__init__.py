"""Reviewing labels, and the accuracy that the reviews show."""
