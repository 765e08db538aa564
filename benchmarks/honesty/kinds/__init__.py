"""One simulation module per kind of misleading result."""
