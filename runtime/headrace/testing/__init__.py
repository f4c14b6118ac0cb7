"""Test a topology with no broker, on the same tasks, caches, stores and commits that run on Kafka."""

from headrace.testing._driver import OutputRecord, TestDriver

__all__ = ["OutputRecord", "TestDriver"]
