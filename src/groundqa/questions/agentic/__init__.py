"""Agentic mode: an author proposes free questions, and an oracle answers them with tools."""
