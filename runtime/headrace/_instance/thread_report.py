"""What a running thread tells its supervisor."""

from typing import Literal

from headrace._instance.messages import Heartbeat
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.thread import StreamThread
from headrace._log.kafka.topics import Topics
from headrace._spec.report import Problem, TaskReport, ThreadReport


def heartbeat_of(thread: StreamThread, number: int, topics: Topics, settings: ClientSettings) -> Heartbeat:
    tasks, lags = [], []
    for owned in thread.owned:
        known = []
        for topic, source in owned.running.inputs.items() if owned.running else ():
            end = thread.monitor.end_of((topic, owned.partition))
            if end is not None and source.offset is not None:
                known.append((topic, owned.partition, max(0, end - source.offset)))
        lag = sum(records for _, _, records in known) if len(known) == len(owned.places) else None
        tasks.append(
            TaskReport(owned.id, "running" if owned.running else "restoring", lag, owned.restore_remaining)
        )
        lags += known

    state: Literal["joining", "restoring", "running"] = "joining"
    if thread.active:
        state = "running" if all(task.state == "running" for task in tasks) else "restoring"
    problem = None
    if thread.monitor.unreachable:
        servers = settings.app.spec.kafka.bootstrap_servers
        problem = Problem("KafkaUnreachable", f"Kafka at {servers} does not answer")

    totals: list[tuple[str, str, float]] = [(*name, count) for name, count in thread.totals.items()]
    totals += [(f"{kind}_seconds", "", seconds) for kind, seconds in thread.seconds.items()]
    totals.append(("rebalances", "", thread.membership.rebalances))
    return Heartbeat(ThreadReport(number, state, tasks, sum(topics.layout.widths), problem), totals, lags)
