"""Installs spec.requirements into a directory of their own, which goes first on the Python path."""
