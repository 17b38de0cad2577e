"""Replays of uploaded tick logs with another model."""
