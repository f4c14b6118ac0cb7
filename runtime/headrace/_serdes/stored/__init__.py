"""The bytes of stores and repartition topics. See docs/formats.md."""
