"""What the supervisor and a thread say to each other over their pipe."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from headrace._instance.inspecting.messages import Insight
from headrace._instance.totals import Rows
from headrace._kafka.ownership.events import Intent
from headrace._kafka.tasks.parking import Failure
from headrace.model.app import StreamApp
from headrace.model.report import ThreadReport


@dataclass(frozen=True)
class InstanceOptions:
    app: StreamApp
    name: str
    state_dir: Path
    log_format: str
    query_address: tuple[str, int] | None = None
    """Where other instances reach this one. None while queries are off."""
    node: str = ""


class Order(msgspec.Struct, frozen=True):
    """What a supervisor wants of a thread. Each replaces the last."""

    intent: Intent
    budget: int
    """Its memory, in bytes."""
    zone: str = ""


Suspects = dict[tuple[str, int], Failure]
"""By topic and partition, the records that earlier processes of the thread died on."""


class Heartbeat(msgspec.Struct):
    report: ThreadReport
    totals: Rows = []
    """Counters since the process started."""
    levels: Rows = []
    """Gauges."""
    proven: bool = False
    """Whether every task has caught up, or has committed some work, since the thread started."""
    insight: Insight | None = None
    """Only now and then."""
