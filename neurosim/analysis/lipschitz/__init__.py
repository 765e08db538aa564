"""Euclidean Lipschitz constants of datasets and networks. See docs/methods/lipschitz.md.

Inputs are float64 arrays of shape (rows, inputs).
"""
