"""Talking to language models at OpenAI-compatible endpoints."""
