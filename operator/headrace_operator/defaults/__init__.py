"""What a platform team sets once, and how a change of it reaches the apps."""
