"""One adapter for each kind of model. Only `interface` may be imported without torch."""
