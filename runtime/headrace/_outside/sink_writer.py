"""Gives one sink the batches of all of a thread's tasks, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue

from headrace._api.sinks import RecordsRefused, Sink, SinkBatch
from headrace._errors import CredentialMissingError, HeadraceError, ServiceUnavailable
from headrace._outside.outages import Outage, Outages, backoff_s

_SILENT_AFTER_S = 120

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Write:
    batch: SinkBatch | None
    """None only opens the sink, so that a wrong setting shows before the first record does."""
    where: str = ""
    is_wanted: bool = True
    done: threading.Event = field(default_factory=threading.Event)
    refusal: RecordsRefused | None = None
    retries: int = 0
    seconds: float = 0


class SinkWriter:
    def __init__(self, step: str, make: Callable[[], Sink], first: Sink, progress: threading.Event) -> None:
        self.roll_after, self.roll_size = first.roll_after, first.roll_size
        self._step = step
        self._make = make
        self._unopened: Sink | None = first
        self._sink: Sink | None = None
        self._progress = progress
        self._outages = Outages(step)
        self._writes: SimpleQueue[Write | None] = SimpleQueue()
        self._closing = threading.Event()
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._serve, name="headrace-sink", daemon=True)
        self._thread.start()
        self.submit(Write(None))

    @property
    def outage(self) -> Outage | None:
        if (since := self._busy_since) is not None and time.monotonic() - since > _SILENT_AFTER_S:
            message = f"{self._step} waits: a write has not returned for {_SILENT_AFTER_S} s"
            return since, ServiceUnavailable(message, "SinkUnavailable")
        return self._outages.oldest

    def submit(self, write: Write) -> None:
        self._writes.put(write)

    def close(self, timeout_s: float) -> None:
        self._closing.set()
        self._writes.put(None)
        self._thread.join(timeout_s)

    def _serve(self) -> None:
        failures = 0
        while (write := self._writes.get()) is not None and not self._closing.is_set():
            started = time.monotonic()
            if not write.is_wanted or self._try(write):
                failures = 0
                self._outages.end(write)
                write.done.set()
                self._progress.set()
            else:
                write.retries += 1
                self._closing.wait(backoff_s(failures := failures + 1))
                # Or the autoscaler would take a sink that often fails for an idle one.
                write.seconds += time.monotonic() - started
                # To the back, so that a fault of one partition holds up no other.
                self._writes.put(write)
        self._close_sink()

    def _try(self, write: Write) -> bool:
        self._busy_since = started = time.monotonic()
        try:
            if self._sink is None:
                self._sink, self._unopened = self._unopened or self._make(), None
                self._sink.open()
            try:
                if write.batch is not None:
                    self._sink.write(write.batch)
            except RecordsRefused as refusal:
                write.refusal = refusal
        except BaseException as error:
            self._outages.note(write, write.where, _as_outage(error), "SinkUnavailable")
            self._close_sink()
            return False
        finally:
            self._busy_since = None
        write.seconds += time.monotonic() - started
        return True

    def _close_sink(self) -> None:
        sink, self._sink = self._sink, None
        try:
            if sink is not None:
                sink.close()
        except (Exception, ServiceUnavailable) as error:
            # After an `open` that failed, there may well be nothing to close.
            log.log(
                logging.WARNING if self._closing.is_set() else logging.DEBUG,
                "%s failed to close: %r",
                self._step,
                error,
            )


def _as_outage(error: BaseException) -> BaseException:
    if isinstance(error, CredentialMissingError):
        hint = "In a pod, a Python topology gets a Secret through spec.env, and reads it as {'env': NAME}"
        return ServiceUnavailable(f"{error}. {hint}", error.reason)
    return ServiceUnavailable(str(error), error.reason) if isinstance(error, HeadraceError) else error
