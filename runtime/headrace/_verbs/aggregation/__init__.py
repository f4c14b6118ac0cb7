"""count, reduce, aggregate and topN."""
