"""Recordings that a user may run: the lab's, and their own uploads."""
