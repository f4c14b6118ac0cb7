"""Where a thread's process was when it hung, or crashed in native code.

faulthandler needs neither the GIL nor a sound interpreter, but writes only raw text to a file. So it
writes to a pipe, and the supervisor logs that as one entry.
"""

import faulthandler
import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

_DUMP_AND_EXIT = signal.SIGUSR2
_DUMP_TIMEOUT_S = 1
_MAX_BYTES = 64 << 10


class LastStackError(Exception):
    """Carries the text to the place that a log entry has for a traceback."""


def dump_stacks_to(pipe: Connection) -> None:
    """Call this in the thread's process."""
    descriptor = os.dup(pipe.fileno())
    faulthandler.enable(descriptor)
    faulthandler.register(_DUMP_AND_EXIT, descriptor, chain=True)


def kill_with_a_dump(process: BaseProcess) -> None:
    assert process.pid is not None
    os.kill(process.pid, _DUMP_AND_EXIT)
    process.join(_DUMP_TIMEOUT_S)
    process.kill()


class StackPipe:
    def __init__(self) -> None:
        self._near_end, self.far_end = multiprocessing.Pipe(duplex=False)

    def finish(self) -> LastStackError | None:
        """What the process wrote before it ended."""
        with self._near_end, self.far_end:
            if not self._near_end.poll():
                return None
            return LastStackError(os.read(self._near_end.fileno(), _MAX_BYTES).decode(errors="replace"))
