"""Autoregressive time-series forecasting. See docs/methods/forecasting.md for the method."""
