"""Worlds that are fitted to a user's data."""
