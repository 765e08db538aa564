"""Model inspection: permutation importance, what-if analysis and Shapley values."""
