"""The `groundqa` command."""
