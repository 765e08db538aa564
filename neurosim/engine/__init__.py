"""Vectorized training of multilayer perceptrons. Operates on arrays and never on column names."""
