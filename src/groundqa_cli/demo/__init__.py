"""`groundqa demo`: the built-in sample, from its recording to a choice of model."""
