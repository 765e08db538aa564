"""The Start page and its widgets."""
