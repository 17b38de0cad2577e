"""The job API and the dashboard."""
