"""Logs with propensities: reading them, scoring a fixed policy on them, and replaying them."""
