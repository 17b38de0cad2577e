"""What one can see of a run before it is submitted."""
