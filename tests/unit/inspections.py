"""What an instance might show, made by hand."""

from headrace.model.inspection import Edge, Inspection, Step, StepTotals
from headrace.model.report import InputReport, InstanceReport, TaskReport, ThreadReport

STEPS = [
    Step("read", "step 1 (stream read)", 1, "stream", reads=["orders"]),
    Step("score", "step 2 (mapValues score)", 2, "mapValues", ["read"]),
    Step("count", "step 3 (count count)", 3, "count", ["score"], repartitions=["moved"], stores=["counts"]),
]


def inspection(name="a", at=0, *, records=0, score=0.0, calls=0.0, threads=None, **fields):
    """After `at` seconds of one thread, which has spent the share `score` there and fetched for the rest."""
    threads = threads or [ThreadReport(0, "running", uptime_seconds=at, busy_seconds=score * at)]
    scoring = StepTotals(records * at, records * at // 2, score * at, calls * at)
    defaults = {
        "application_id": "shop",
        "started_at": 1000,
        "has_queries": True,
        "has_token": True,
        "on_error": "fail",
        "steps": STEPS,
        "totals": {"score": scoring},
        "edges": [Edge("read", "score", records * at)],
        "activities": {"fetching": (len(threads) - score) * at},
    }
    return Inspection(InstanceReport(name, True, 1, threads), taken_at=1000 + at, **defaults | fields)


def reading(topic, partition, offset, end, behind=0, total_tasks=None):
    """The threads of an instance that runs one task."""
    task = TaskReport(f"0_{partition}", "running", inputs=[InputReport(topic, offset, end, behind)])
    return [ThreadReport(0, "running", [task], total_tasks)]
