"""Standalone models: one computation graph per run, and one renderer per file format."""
