"""Asking another model each tick's own prompts and image, and comparing it with the log."""
