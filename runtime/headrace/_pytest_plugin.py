"""The `headrace_driver` fixture. pytest loads this in every project, so it imports the engine late."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import pytest


@pytest.fixture
def headrace_driver() -> Iterator[Callable[..., Any]]:
    """Makes headrace.testing.TestDriver objects, with the same arguments, and closes them after the test."""
    from headrace.testing import TestDriver

    with contextlib.ExitStack() as drivers:
        yield lambda *arguments, **options: drivers.enter_context(TestDriver(*arguments, **options))
