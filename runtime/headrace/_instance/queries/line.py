"""The supervisor's end of the pipe over which one thread answers queries. Any HTTP thread may ask."""

import contextlib
import itertools
import multiprocessing
import os
import socket
import threading
import time
from concurrent.futures import Future

import msgspec

from headrace._instance.queries.messages import Answer, Request, unavailable


class Asked(msgspec.Struct):
    number: int
    expires_at: float
    """On the monotonic clock, which the processes of a machine share."""
    request: Request


class QueryLine:
    def __init__(self, name: str) -> None:
        self._name = name
        self._pipe, self.far_end = multiprocessing.Pipe()
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Answer]] = {}
        threading.Thread(target=self._receive, daemon=True).start()

    def ask(self, request: Request, timeout: float) -> Answer:
        asked = Asked(next(self._numbers), time.monotonic() + timeout, request)
        answer = self._waiting[asked.number] = Future()
        try:
            with self._sending:
                self._pipe.send_bytes(msgspec.msgpack.encode(asked))
            return answer.result(timeout)
        except TimeoutError:
            raise unavailable("Unreachable", f"{self._name} gave no answer in {timeout:g} s") from None
        except OSError:
            raise unavailable("NotRunning", f"{self._name} has stopped") from None
        finally:
            self._waiting.pop(asked.number, None)

    def close(self) -> None:
        """For a line within one process. Closing alone would not wake the Python threads that read it."""
        with contextlib.suppress(OSError), socket.socket(fileno=os.dup(self.far_end.fileno())) as end:
            end.shutdown(socket.SHUT_RDWR)

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                number, answer = msgspec.msgpack.decode(self._pipe.recv_bytes(), type=tuple[int, Answer])
                if waiting := self._waiting.pop(number, None):
                    waiting.set_result(answer)
        with self._sending:
            self._pipe.close()
        for waiting in list(self._waiting.values()):
            waiting.set_exception(BrokenPipeError())
