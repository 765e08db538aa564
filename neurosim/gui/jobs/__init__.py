"""Background jobs, and the delivery of their progress and results to the GUI thread."""
