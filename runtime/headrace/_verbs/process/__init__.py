"""Runs the processors of the Processor API."""
