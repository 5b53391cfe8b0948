"""Checks finished packages against Android's rules."""
