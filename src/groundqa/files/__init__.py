"""Files as any program needs them: atomic writes, text, zips and images."""
