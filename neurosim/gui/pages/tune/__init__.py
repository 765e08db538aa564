"""The Tune page and its widgets."""
