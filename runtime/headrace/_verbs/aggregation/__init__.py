"""count, reduce and aggregate."""
