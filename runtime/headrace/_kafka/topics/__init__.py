"""An app's topics: making them, watching them, and their lineage."""
