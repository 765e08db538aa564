"""Seeded simulations of whether neurosim's errors, intervals and verdicts hold on new rows."""
