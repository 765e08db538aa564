"""The Explain page and its widgets."""
