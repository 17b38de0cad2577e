"""The people who use the server, as an admin sees them."""
