"""Signing a browser in: a token is traded for a cookie that scripts cannot read."""
