"""Reads apps again and again, and remembers a bounded history of them."""
