"""CSV and xlsx writers for tables."""
