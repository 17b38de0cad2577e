"""The pages of evaluations and leaderboards."""
