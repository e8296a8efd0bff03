"""Showing it: the one-file report and what else goes into the output folder."""
