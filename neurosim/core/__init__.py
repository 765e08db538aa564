"""Errors, progress reporting, atomic writes, formatting and array types shared by all layers."""
