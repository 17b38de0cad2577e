"""The eval service: evaluations, reports, tick logs and challenge scores."""
