"""Prediction on new rows: column matching, row warnings and conformal intervals."""
