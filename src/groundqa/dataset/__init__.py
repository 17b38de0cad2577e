"""The dataset folder: its files, resuming it, checking it and splitting it."""
