"""Moves stores and repartition topics to another number of partitions while the app runs."""
