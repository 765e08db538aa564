"""The Forecast page and its widgets."""
