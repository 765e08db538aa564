"""Charts: functions from a result to a `Figure`, which the window and the report draw on a `Canvas`."""
