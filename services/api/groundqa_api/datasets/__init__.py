"""Looking inside the dataset of a run: its questions, their evidence, and exports."""
