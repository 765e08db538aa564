"""The main window and its components other than pages."""
