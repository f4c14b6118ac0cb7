"""Each query as driver.py names it, with the steps that say the same to Headrace."""

from dataclasses import dataclass

from tests.parity.spark.inputs import DELAY

CODE = """
def track_visit(key, values, state, timeout=None):
    count, last = state.get((0, 0))
    if state.has_timed_out:
        yield f"timed out after {count} at {state.watermark}"
        state.remove()
    for value in values:
        if value is None:
            yield from (f"left after {count}", f"existed: {state.exists}")
            state.remove()
            continue
        count, last = count + 1, max(last, state.timestamp)
        state.update([count, last])
        if timeout:
            state.set_timeout_timestamp(last + timeout)
        if value:
            yield f"visit {count}"

def track_short_visit(key, values, state):
    return track_visit(key, values, state, timeout=5)
"""

GAP = 4
_WINDOWS = {
    "tumbling": {"type": "tumbling", "size": "10ms"},
    "hopping": {"type": "hopping", "size": "10ms", "advance": "4ms"},
    "session": {"type": "session", "gap": f"{GAP}ms"},
    "wide": {"type": "tumbling", "size": "20ms"},
    "offset": {"type": "tumbling", "size": "10ms", "offset": "3ms"},
    "stamped": {"type": "hopping", "size": "10ms", "advance": "4ms", "offset": "1ms", "resultTime": "end"},
    None: None,
}
FIELDS = {"count": "count()"} | {name: f"{name}(value)" for name in ("sum", "min", "max", "avg")}
# Spark breaks ties in any way, so the rank has none.
_RANKS = {"distinct": "countDistinct(value)"} | {
    name: f"{name}(timestamp, None if value is None else value * 1000 - timestamp)"
    for name in ("minBy", "maxBy")
}
_BY_KEY = {"groupBy": "key"}


@dataclass(frozen=True)
class Scenario:
    query: str
    options: dict
    mode: str
    delay: int | None
    verbs: list

    @property
    def window_type(self):
        return (self.options.get("window") or {}).get("type")

    @property
    def drops_late_records(self):
        return (
            self.delay is not None and self.mode != "complete" and self.options.get("timeout", 1) is not None
        )

    @property
    def steps(self):
        watermark = {} if self.delay is None else {"watermark": {"delay": f"{self.delay}ms"}}
        return [{"stream": {"topic": "in", **watermark}}, *self.verbs, {"to": {"topic": "out"}}]

    def case(self, batches):
        fields = ("query", "options", "mode", "delay")
        return {field: getattr(self, field) for field in fields} | {"batches": batches}


def _aggregate(window, mode, delay=DELAY, then=None, ranks=False):
    verbs = [_BY_KEY, {"window": _WINDOWS[window]}] if window else [_BY_KEY]
    if then:
        verbs += [{"count": {"store": "counts", "outputMode": "append"}}, {"toStream": {}}]
        verbs += [_BY_KEY, {"window": _WINDOWS[then]}]
    fields = FIELDS | _RANKS if ranks else FIELDS
    verbs.append({"aggregate": {"store": "totals", "fields": fields, "outputMode": mode}})
    options = {"window": _WINDOWS[window], "then": _WINDOWS[then], "ranks": ranks}
    return Scenario("aggregate", options, mode, delay, verbs)


def _deduplicate(by, delay):
    verb = {"dropDuplicates": {"by": f"[{', '.join(by)}]", "store": "seen"}}
    return Scenario("deduplicate", {"by": by, "bounded": delay is not None}, "append", delay, [verb])


def _track_visits(timeout):
    function, kind = ("track_short_visit", "eventTime") if timeout else ("track_visit", "none")
    verb = {"flatMapGroupsWithState": {"function": function, "store": "visits", "timeout": kind}}
    return Scenario("track_visits", {"timeout": timeout}, "update", DELAY, [_BY_KEY, verb])


SCENARIOS = {
    "totals-update": _aggregate(None, "update", delay=None),
    "totals-complete": _aggregate(None, "complete", delay=None),
    "tumbling-update-no-watermark": _aggregate("tumbling", "update", delay=None),
    "tumbling-update": _aggregate("tumbling", "update"),
    "tumbling-append": _aggregate("tumbling", "append"),
    "tumbling-complete": _aggregate("tumbling", "complete"),
    "hopping-update": _aggregate("hopping", "update"),
    "hopping-append": _aggregate("hopping", "append"),
    "session-append": _aggregate("session", "append"),
    "session-complete": _aggregate("session", "complete", delay=None),
    "chained-windows-append": _aggregate("tumbling", "append", then="wide"),
    "offset-ranks-update": _aggregate("offset", "update", delay=None, ranks=True),
    "session-ranks-complete": _aggregate("session", "complete", delay=None, ranks=True),
    "chained-by-window-time": _aggregate("stamped", "append", then="wide"),
    "deduplicate": _deduplicate(["key", "value"], delay=None),
    "deduplicate-within-watermark": _deduplicate(["key"], DELAY),
    "group-state": _track_visits(None),
    "group-state-timeouts": _track_visits(5),
}
