"""Application logic without widgets: files, autosave, messages, navigation and training."""
