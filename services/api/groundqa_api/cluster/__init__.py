"""The cluster itself: health, metrics, workers, shares and the signed-in user."""
