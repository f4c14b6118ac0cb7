"""Keeps a counting app fed while a test does things to it."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from threading import Event

_PAUSE_S = 0.05


@contextlib.contextmanager
def steady_input(counting, keys=20):
    """Checks every count at the end."""
    done = Event()

    def feed():
        while not done.wait(_PAUSE_S):
            counting.feed(keys)

    with ThreadPoolExecutor() as pool:
        feeding = pool.submit(feed)
        try:
            yield
        finally:
            done.set()
    feeding.result()
    counting.check()
