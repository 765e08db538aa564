"""Run reports: format-independent content, and one renderer per file format."""
