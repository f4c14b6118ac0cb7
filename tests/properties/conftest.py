import logging

import pytest

from tests.memory_disk import memory_disks


@pytest.fixture(autouse=True, scope="module")
def _in_memory():
    with memory_disks():
        yield


@pytest.fixture(autouse=True)
def _without_warnings(caplog):
    """Thousands of skipped records would bury a failure's report."""
    caplog.set_level(logging.ERROR, "headrace")
