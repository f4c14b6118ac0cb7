"""Each event, and one measurement of it. In this order, each mostly leaves the app as the next needs it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from benchmarks.failover.fleet import Fleet
from benchmarks.failover.job import FAILOVER_TIMEOUT_S
from benchmarks.failover.traffic import Figures, Traffic

_BASELINE_S = 5
# A stall may follow a move, as when the old owner closes its stores.
_AFTERMATH_S = 2


@dataclass(frozen=True)
class Event:
    happen: Callable[[Fleet], None]
    goal_s: float | None
    instances: int = 2
    standby: bool = False


def _scale_in(fleet: Fleet) -> None:
    fleet.drain()
    fleet.terminate()


def _roll(fleet: Fleet) -> None:
    _scale_in(fleet)
    fleet.add()


def _evict(fleet: Fleet) -> None:
    fleet.terminate()
    fleet.add()


EVENTS = {
    "scale-out": Event(lambda fleet: fleet.add(), 1.5, instances=1),
    "baseline": Event(lambda _: time.sleep(_BASELINE_S), None),
    "kill-thread": Event(lambda fleet: fleet.kill_thread(), 2),
    "roll": Event(_roll, 1.5),
    "evict": Event(_evict, 1.5),
    "scale-in": Event(_scale_in, 1.5),
    "sigterm-standby": Event(lambda fleet: fleet.terminate(), 1.5, standby=True),
    "lose-standby": Event(lambda fleet: fleet.kill(), FAILOVER_TIMEOUT_S + 2, standby=True),
}


def measure(event: Event, fleet: Fleet, traffic: Traffic) -> Figures:
    """From the event until the app has settled and has answered all that it was sent meanwhile."""
    fleet.prepare(event.instances, event.standby)
    catch_up(fleet, traffic, time.monotonic())
    catch_up(fleet, traffic, time.monotonic() + 1)
    before, clock, start = fleet.counters(), datetime.now(), time.monotonic()
    event.happen(fleet)
    fleet.settle()
    settled = time.monotonic()
    catch_up(fleet, traffic, settled)
    end = time.monotonic() + _AFTERMATH_S
    catch_up(fleet, traffic, end)
    return {
        **traffic.figures(start, end),
        "move_s": round(settled - start, 1),
        **{name: total - before[name] for name, total in fleet.counters().items()},
        # To find the event in the logs.
        "began_at": clock.astimezone().isoformat(timespec="milliseconds"),
    }


def catch_up(fleet: Fleet, traffic: Traffic, moment: float) -> None:
    fleet.wait("the output to catch up", lambda: traffic.ensure_running() or traffic.has_passed(moment))
