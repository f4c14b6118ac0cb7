"""The Python values that records hold, and what must be kept of them."""
