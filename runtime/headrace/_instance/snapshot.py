"""All that an instance's HTTP port knows of its threads. It is replaced whole, and never changed."""

import time
from dataclasses import dataclass, field

import msgspec

from headrace._instance.inspecting.messages import Insight
from headrace._instance.messages import Heartbeat
from headrace._instance.queries.line import QueryLine
from headrace._instance.totals import Rows, added, by_kind
from headrace.model.inspection import Failure, Step
from headrace.model.report import InstanceReport, Outcome


@dataclass(frozen=True)
class Snapshot:
    report: InstanceReport
    heartbeats: list[Heartbeat] = field(default_factory=list)
    totals: list[Rows] = field(default_factory=list)
    """To be added up: those of every process that the instance has had."""
    memory_budget: int = 0
    memory_limit: int | None = None
    application_id: str = ""
    has_dead_letter_topic: bool = False
    query_lines: dict[int, QueryLine] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    insights: list[Insight] = field(default_factory=list)
    past_failures: list[list[Failure]] = field(default_factory=list)
    """Those of the processes that have ended."""
    taken_at: float = field(default_factory=time.monotonic)

    def full_report(self) -> InstanceReport:
        """With the totals, which take too long to add up at every tick."""
        totals = by_kind(added(*self.totals))
        outcomes = {
            place: Outcome(int(records), int(totals["failed"][place]))
            for place, records in totals["processed"].items()
        }
        return msgspec.structs.replace(
            self.report, restarts=int(totals["restarts"].get("", 0)), outcomes=outcomes
        )
