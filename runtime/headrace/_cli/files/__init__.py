"""Runs on files: what --input and --records read, and how it becomes records."""
