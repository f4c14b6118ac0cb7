"""Who is listening to a thread's records. A listener stays for as long as it keeps asking."""

import threading
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import NamedTuple

from headrace._compile.plan.step_map import StepMap
from headrace._engine.insight.listener import Listener
from headrace._engine.task import Task
from headrace._instance.inspecting.messages import Listen
from headrace._instance.queries.messages import RefusedError
from headrace._serdes.stored.keys import decode_key
from headrace.model.inspection import Step, Tail, find_step

_LEASE_S, _MOST_LISTENERS = 5, 4


class _Lease(NamedTuple):
    listen: Listen
    listener: Listener
    ends_at: float


class Listeners:
    def __init__(self, steps: StepMap) -> None:
        self.steps = steps
        self._leases: dict[str, _Lease] = {}
        self._lock = threading.Lock()

    def hear(self, listen: Listen, described: list[Step]) -> Tail:
        """For any Python thread. One who asks for something else begins again. Raises RefusedError."""
        with self._lock:
            now, lease = time.monotonic(), self._leases.get(listen.listener)
            if lease is None and sum(it.ends_at > now for it in self._leases.values()) >= _MOST_LISTENERS:
                message = (
                    f"{_MOST_LISTENERS} others are listening, each until {_LEASE_S} s after it last asked"
                )
                raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "TooManyListeners", message)
            is_same = lease is not None and lease.listen == listen
            listener = lease.listener if lease and is_same else listener_for(listen, self.steps, described)
            self._leases[listen.listener] = _Lease(listen, listener, now + _LEASE_S)
            return listener.drain()

    def attach(self, tasks: Callable[[], Iterable[Task]]) -> None:
        """For the main loop, between batches."""
        if not self._leases:
            return
        with self._lock:
            self._leases = {name: it for name, it in self._leases.items() if it.ends_at > time.monotonic()}
            listeners = tuple(lease.listener for lease in self._leases.values())
        for task in tasks():
            task.watch(listeners)


def listener_for(listen: Listen, steps: StepMap, described: list[Step]) -> Listener:
    """Raises RefusedError."""
    key = None if listen.key is None else decode_key(listen.key)
    if listen.step is None:
        return Listener({step.id for step in steps}, key, listen.rate)
    if (found := find_step(described, listen.step)) is None:
        choice = ", ".join(step.id for step in described)
        message = f"there is no step {listen.step!r:.120}; the app has {choice:.2000}"
        raise RefusedError(HTTPStatus.NOT_FOUND, "NoSuchStep", message)
    return Listener({found.id} if key is None else steps.from_step(found.id), key, listen.rate)
