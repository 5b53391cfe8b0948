"""Runs a project: through Java on this machine, or under an Android system root."""
