"""Constrained optimization of a run's inputs. docs/methods/optimization.md describes the method."""
