"""What the supervisor and a thread say to each other over their pipe."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import msgspec

from headrace._instance.totals import Rows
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


class Command(Enum):
    STOP = "stop"
    """Commit and exit, keeping the place in the group."""
    RETIRE = "retire"
    """Commit, leave the group and exit."""


Order = Command | int
"""What a supervisor sends. A number is the thread's new memory budget."""


class Heartbeat(msgspec.Struct):
    report: ThreadReport
    totals: Rows = []
    """Counters since the process started."""
    levels: Rows = []
    """Gauges."""
    proven: bool = False
    """Whether every task has caught up, or has committed some work, since the thread started."""
