"""Tuning over RPC: the server, libraries for it, and the search."""
