"""Turns what has been read into the views that the page draws."""
