"""The Analysis page and its widgets."""
