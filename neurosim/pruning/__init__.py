"""Distillation and pruning of a run into a network small enough to read as a formula."""
