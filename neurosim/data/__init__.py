"""Table parsing, column roles, data splitting and feature encoding."""
