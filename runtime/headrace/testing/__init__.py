"""Test a topology with no broker, on the same tasks, caches, stores and commits that run on Kafka."""

from headrace._api.results import OutputRecord
from headrace.testing._driver import TestDriver

__all__ = ["OutputRecord", "TestDriver"]
