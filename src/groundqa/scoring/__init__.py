"""Evaluating a model on a dataset: plan the requests, answer them, then score the replies."""
