"""Samples the main thread from within, while it computes. It needs Linux, and no privilege.

On a busy machine another Python thread mostly gets its turn where a step lets go of the GIL, however briefly,
and would blame that step. A signal stops the main thread wherever it is. The timer counts that thread's own
CPU time, so it stands still during a wait, and never cuts a system call of a user's library short.
"""

import contextlib
import ctypes
import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

_STRETCH_S = 0.2
_TO_ONE_THREAD = 4
# The handler runs only once a native call has returned.
_PERIODS_OF_A_LONG_CALL = 5

Note = Callable[[float], None]
"""Puts some seconds down to a stack that has been looked at."""


class _SignalEvent(ctypes.Structure):
    _fields_ = (
        ("value", ctypes.c_void_p),
        ("signal", ctypes.c_int),
        ("how", ctypes.c_int),
        ("thread", ctypes.c_int),
        ("rest", ctypes.c_char * 64),
    )


class _Stretch(NamedTuple):
    ratio: float
    """Of waiting for a CPU to running. The next two are the thread's totals when it was worked out."""
    cpu_s: float
    queued_s: float
    until: float


class RunningSampler:
    """Raises OSError, AttributeError or ValueError on another system, or outside the main thread."""

    def __init__(self, look: Callable[[FrameType], Note], period_s: float) -> None:
        self._look = look
        self._period_s = 0.0
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._clock = time.pthread_getcpuclockid(threading.get_ident())
        self._claiming = threading.Lock()
        thread, number = threading.get_native_id(), signal.SIGRTMAX - 1
        signal.signal(number, self._on_signal)
        signal.siginterrupt(number, False)
        self._stat = open(f"/proc/self/task/{thread}/stat", "rb", buffering=0)  # noqa: SIM115
        self._schedstat = open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0)  # noqa: SIM115
        self._cpu_s, self._queued_s = self._times()
        self._idle_s = self._seen_idle_s = time.monotonic() - self._cpu_s - self._queued_s
        """How much of each kind of time has been given to samples, as with the two above."""
        self._stretch = _Stretch(0, self._cpu_s, self._queued_s, 0)
        self._timer, event = ctypes.c_void_p(), _SignalEvent(None, number, _TO_ONE_THREAD, thread)
        if self._libc.timer_create(self._clock, ctypes.byref(event), ctypes.byref(self._timer)):
            raise OSError(ctypes.get_errno(), "timer_create")
        self.sample_every(period_s)

    def sample_every(self, period_s: float) -> None:
        if period_s != self._period_s:
            self._period_s, period = period_s, divmod(round(period_s * 1e9), 10**9)
            self._libc.timer_settime(self._timer, 0, (ctypes.c_long * 4)(*period, *period), None)

    def see(self, note: Note) -> float:
        """For another thread, which has just looked at the main one. It adds what no signal can.

        Returns for how long the main thread has waited since the last look.
        """
        state = os.pread(self._stat.fileno(), 1024, 0).rpartition(b")")[2].split()[0]
        now, (cpu_s, queued_s) = time.monotonic(), self._times()
        if now >= self._stretch.until:
            # Waits for a CPU are shared out in proportion to the CPU time that follows them.
            ratio = (queued_s - self._queued_s) / max(cpu_s - self._stretch.cpu_s, self._period_s)
            self._stretch = _Stretch(ratio, cpu_s, queued_s, now + _STRETCH_S)
        idle_s = now - cpu_s - queued_s
        if state == b"R":
            self._claim(note, _PERIODS_OF_A_LONG_CALL)
        elif idle_s > self._idle_s:
            note(idle_s - self._idle_s)
            self._idle_s = idle_s
        waited_s, self._seen_idle_s = idle_s - self._seen_idle_s, idle_s
        return waited_s

    def close(self) -> None:
        """The handler stays, since a signal may be on its way, and by default would end the process."""
        self._claiming.acquire()
        self._libc.timer_delete(self._timer)
        self._stat.close()
        self._schedstat.close()

    def _on_signal(self, _number: int, frame: FrameType | None) -> None:
        # A record that has nearly filled the stack must not fail for this.
        with contextlib.suppress(RecursionError):
            if frame is not None:
                self._claim(self._look(frame), 1)

    def _claim(self, note: Note, least: int) -> None:
        """Only whole periods, or a long call would also get the time from the last signal to its start."""
        if not self._claiming.acquire(blocking=False):
            return
        try:
            period_s = self._period_s
            if (periods := (time.clock_gettime(self._clock) - self._cpu_s) // period_s) >= least:
                cpu_s, stretch = periods * period_s, self._stretch
                queued_s = min(cpu_s * stretch.ratio, stretch.queued_s - self._queued_s)
                self._cpu_s, self._queued_s = self._cpu_s + cpu_s, self._queued_s + queued_s
                note(cpu_s + queued_s)
        finally:
            self._claiming.release()

    def _times(self) -> tuple[float, float]:
        """For how long the thread has run, and has waited for a CPU."""
        return time.clock_gettime(self._clock), int(
            os.pread(self._schedstat.fileno(), 99, 0).split()[1]
        ) / 1e9
