"""Self-contained HTML reports, shared by the command line and the eval service."""
