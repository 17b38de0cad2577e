"""From an image to questions, and from evidence to answers."""
