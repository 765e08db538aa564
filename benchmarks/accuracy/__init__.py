"""Accuracy of the default settings and of other libraries, on the same folds."""
