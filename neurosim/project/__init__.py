"""Immutable project state: experiments, models, runs and their validation."""
