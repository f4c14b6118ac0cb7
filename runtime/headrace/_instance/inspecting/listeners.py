"""Who is listening to a thread's records. A listener stays for as long as it keeps asking."""

import threading
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus

from headrace._compile.plan.step_map import StepMap
from headrace._engine.insight.listener import Listener
from headrace._engine.task import Task
from headrace._instance.inspecting.messages import Listen
from headrace._instance.queries.messages import RefusedError
from headrace._serdes.stored.keys import decode_key
from headrace.model.inspection import Step, Tail, find_step

_LEASE_S, _MOST_LISTENERS = 5, 4


class Listeners:
    def __init__(self, steps: StepMap) -> None:
        self._steps = steps
        self._leases: dict[Listen, tuple[Listener, float]] = {}
        self._lock = threading.Lock()

    def hear(self, listen: Listen, described: list[Step]) -> Tail:
        """For any Python thread. Raises RefusedError."""
        with self._lock:
            if listen in self._leases:
                listener = self._leases[listen][0]
            elif sum(end > time.monotonic() for _, end in self._leases.values()) >= _MOST_LISTENERS:
                message = (
                    f"{_MOST_LISTENERS} others are listening. Each goes {_LEASE_S} s after it last asked"
                )
                raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "TooManyListeners", message)
            else:
                key = None if listen.key is None else decode_key(listen.key)
                listener = Listener(steps_for(listen, self._steps, described), key, listen.rate)
            self._leases[listen] = (listener, time.monotonic() + _LEASE_S)
        return listener.drain()

    def attach(self, tasks: Callable[[], Iterable[Task]]) -> None:
        """For the main loop, between batches."""
        if not self._leases:
            return
        with self._lock:
            self._leases = {it: lease for it, lease in self._leases.items() if lease[1] > time.monotonic()}
            listeners = tuple(listener for listener, _ in self._leases.values())
        for task in tasks():
            task.watch(listeners)


def steps_for(listen: Listen, steps: StepMap, described: list[Step]) -> set[str]:
    """The ids of those that the listener is shown. Raises RefusedError."""
    if listen.step is None:
        return {step.id for step in steps}
    if (found := find_step(described, listen.step)) is None:
        choice = ", ".join(step.id for step in described)
        message = f"there is no step {listen.step!r:.120}; the app has {choice:.2000}"
        raise RefusedError(HTTPStatus.NOT_FOUND, "NoSuchStep", message)
    return {found.id} if listen.key is None else steps.from_step(found.id)
