"""Split selection, fitting, cross-validation, nested search and evaluation."""
