"""Aggregation in windows. A window's rows are deleted when it closes."""
