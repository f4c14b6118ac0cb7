"""A task's part in calls and sinks: it starts them, and passes no record until its own has ended."""
