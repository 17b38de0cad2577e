"""What formats that store messages share: topics, clocks, TF, and `source.LogSource`."""
