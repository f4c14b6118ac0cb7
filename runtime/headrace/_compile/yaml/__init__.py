"""Builds and checks the topology of a StreamApp."""
