"""Export of tables, standalone models and reports."""
