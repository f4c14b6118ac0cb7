"""Shows every record at every step to a listener, which must change nothing that the app does."""

import msgspec

from headrace._engine.insight.listener import Listener


class _Everything(Listener):
    def has_room(self, place):
        return True

    def add(self, trace):
        # A trace must get from a thread to its instance, whatever the record holds.
        msgspec.msgpack.encode(trace)


def listen_to_all(runner):
    """It also listens to the tasks that a crash or an edit brings."""

    def attach():
        runner.plan.meters.sketches = {}
        listener = _Everything({step.id for step in runner.plan.steps}, None, 1)
        for task in runner.tasks:
            task.watch([listener])

    runner.on_open = attach
    attach()
