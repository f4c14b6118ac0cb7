"""Work that is done again and again in the background."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from headrace._instance.logs import command_log

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def repeat(work: Callable[[], None], seconds: float, stopped: threading.Event) -> None:
    def loop() -> None:
        while not stopped.is_set():
            due = time.monotonic() + seconds
            try:
                work()
            except Exception:
                # The views turn stale by their age, so the page does not take old figures for new.
                if not stopped.is_set():
                    command_log.exception("The console could not take a reading")
            stopped.wait(max(seconds / 4, due - time.monotonic()))

    threading.Thread(target=loop, daemon=True).start()


def at_once(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Unlike a pool's threads, these do not make Ctrl-C wait for an instance that is silent."""
    results: dict[int, _Result] = {}

    def run(number: int, item: _Item) -> None:
        results[number] = work(item)

    threads = [threading.Thread(target=run, args=each, daemon=True) for each in enumerate(items)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return [results[number] for number in range(len(threads))]
