"""Writes each rolled batch as files that are named after it, so that writing it again changes nothing."""
