"""What each task has committed and on which topics, and how a task gets back there."""
