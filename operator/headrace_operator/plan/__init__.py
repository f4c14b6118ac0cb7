"""Decides what to do about one app. Every function here is pure: no I/O, and the time is an argument."""
