"""The one place that reads users' tables, from files or DataFrames."""
