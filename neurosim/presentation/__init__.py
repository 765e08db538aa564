"""Results as text and tables: diagnostics, metric tables and the JSON summary."""
