"""The Interpreter page and its widgets."""
