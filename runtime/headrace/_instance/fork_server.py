"""The fork server imports this once, so that a new thread has no imports to wait for.

The server makes no Kafka client, opens no store and runs no user code.
"""

import atexit
import contextlib
import gc
import io
import signal
from multiprocessing.connection import Connection
from typing import Any

from headrace._instance.last_stack import dump_stacks_to
from headrace._instance.worker import run_thread

# The server reports its children's ends, so it must outlast a signal to the whole group.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
# A collection would write to every object, and each thread would then have its own copy of them.
gc.freeze()


def run_forked(stacks: Connection, *arguments: Any) -> None:
    dump_stacks_to(stacks)
    try:
        run_thread(*arguments)
    finally:
        _end_as_a_program_does()


def _end_as_a_program_does() -> None:
    """A forked process skips the interpreter's shutdown, on which user code may count."""
    atexit._run_exitfuncs()
    gc.unfreeze()
    for each in gc.get_objects():
        if issubclass(type(each), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                each.flush()
