"""A dataset's map, and reviewers' verdicts on its objects."""
