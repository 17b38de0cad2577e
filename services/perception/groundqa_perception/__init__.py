"""Model adapters, the Triton model repository and its launcher."""
