"""Makes the order in which a task takes its records depend on their times, and not on their delivery."""
