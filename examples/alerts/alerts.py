"""Raises one alert on the fifth error of a visit. A visit ends after 30 minutes with no request."""

from collections.abc import Iterator
from typing import Any

import headrace

ERRORS_TO_ALERT = 5
VISIT_GAP_MS = 30 * 60_000


def watch_visit(visitor: str, requests: list[Any], state: headrace.GroupState) -> Iterator[dict[str, Any]]:
    if state.has_timed_out:
        state.remove()
        return
    visit = state.get()
    # The timeout waits for the watermark, so the next visit can begin before it fires.
    if visit is None or state.timestamp > visit["last_seen"] + VISIT_GAP_MS:
        visit = {"errors": 0, "last_seen": state.timestamp}
    visit["last_seen"] = max(visit["last_seen"], state.timestamp)
    for request in requests:
        if request["status"] >= 500:
            visit["errors"] += 1
            if visit["errors"] == ERRORS_TO_ALERT:
                yield {"time": request["time"], "path": request["path"]}
    state.update(visit)
    state.set_timeout_timestamp(visit["last_seen"] + VISIT_GAP_MS)


topology = headrace.Topology()
(
    topology.stream("requests", timestamp=lambda request: request["time"], watermark=headrace.Watermark("1m"))
    .group_by(lambda _, request: request["visitor"])
    .flat_map_groups_with_state(watch_visit, store="visits", timeout="eventTime")
    .to("alerts")
)
