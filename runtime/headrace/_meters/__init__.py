"""What a process measures of its steps as they run. It knows a step only by its label."""
