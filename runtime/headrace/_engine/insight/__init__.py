"""What tasks show of their steps: counts, whose time a stack takes, and records for listeners."""
