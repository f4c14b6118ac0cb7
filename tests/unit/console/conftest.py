import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from tests.unit.console.stand_ins import Instance, Kubernetes


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def instances(stack):
    return [Instance(stack, 0), Instance(stack, 1)]


@pytest.fixture
def kubernetes(stack, instances, monkeypatch):
    # The path of a socket must be short.
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
    monkeypatch.delenv("HEADRACE_QUERY_TOKEN", raising=False)
    return Kubernetes(stack, directory, instances)
