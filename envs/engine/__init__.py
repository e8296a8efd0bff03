"""The mechanics that every environment shares: luck, worlds, stepping and rendering."""
