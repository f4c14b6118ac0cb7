"""Which thread runs which slot. See docs/architecture.md."""
