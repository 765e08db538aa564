"""The Predict page and its widgets."""
