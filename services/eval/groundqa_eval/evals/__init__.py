"""Evaluations as batches of jobs: their routes, and the work that a worker does for them."""
