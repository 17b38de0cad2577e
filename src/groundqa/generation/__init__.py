"""Planning a run and making its frames, for the local command and the workers alike."""
