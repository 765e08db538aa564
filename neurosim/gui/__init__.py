"""Qt desktop application."""
