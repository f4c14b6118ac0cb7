"""Cuts a graph into sub-topologies, and lays them out on topics and partitions."""
