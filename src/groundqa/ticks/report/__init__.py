"""The page that replays a tick log, and the summary of one in plain text."""
