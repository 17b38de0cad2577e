"""The web page: static files that use the HTTP API as any client does."""
