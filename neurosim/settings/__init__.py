"""Declarations of the settings, the search and pruning configurations, and the presets."""
