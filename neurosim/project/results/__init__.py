"""Stored results of importance, pruning, forecasting and Lipschitz analysis."""
