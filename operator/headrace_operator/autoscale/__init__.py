"""Sizes an app to its load. Nothing here reads a clock or does I/O, so it all runs on virtual time too."""
