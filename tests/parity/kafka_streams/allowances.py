"""The narrowest room that each difference in docs/differences.md needs. test_differences.py pins them.

An output is, for each input record, the list of [key, value, timestamp] that it caused.
"""

from bisect import bisect_right
from itertools import accumulate, groupby

from tests.parity.kafka_streams.inputs import is_complete, milliseconds, record

_TWO_DAYS = 2 * 24 * 3600 * 1000


class Exact:
    retention = 0
    """Of Kafka Streams' window store, in milliseconds. 0 is its default."""

    def records(self, records):
        """The input, less what would meet the difference."""
        return records

    def of_kafka_streams(self, records, output):
        return output

    def of_both(self, records, output):
        return output


class FinalResults(Exact):
    """By default Kafka Streams may drop a window before it has emitted it."""

    retention = _TWO_DAYS


class Sessions(Exact):
    """By default Kafka Streams drops a session a millisecond before it closes."""

    def __init__(self, window):
        self.retention = milliseconds(window["gap"]) + milliseconds(window["grace"]) + 1


class Sliding(FinalResults):
    def __init__(self, window):
        self._size = milliseconds(window["size"])
        self._grace = milliseconds(window.get("grace", f"{_TWO_DAYS}ms"))

    def of_kafka_streams(self, records, output):
        """It writes a window twice if it both ends at one record and starts just after another."""
        return [[result for result, _ in groupby(results)] for results in output]

    def of_both(self, records, output):
        """Leave out the windows that it derives from one that had closed when a record came."""
        now, partly_late, kept = 0, [], []
        for given, results in zip(records, output, strict=True):
            if is_complete(given):
                now = max(now, given["timestamp"])
                if 0 < now - self._grace - given["timestamp"] <= self._size + 1:
                    partly_late.append((given["key"], given["timestamp"]))
            kept.append([result for result in results if not self._is_near(result[0], partly_late)])
        return kept

    def _is_near(self, window, partly_late):
        key, _, span = window.partition("@")
        start, end = map(int, span.split("/"))
        return any(key == late_key and start - 1 <= time <= end for late_key, time in partly_late)


class StreamJoin(Exact):
    def __init__(self, join):
        self._ahead = {"left": milliseconds(join["after"]), "right": milliseconds(join["before"])}
        self._grace = milliseconds(join["grace"])

    def records(self, records):
        end = record("end", "end", max(given["timestamp"] for given in records) + 1000)
        return [*self._off_retention_edge(records), end]

    def of_kafka_streams(self, records, output):
        """It may notice only some records later that a window has closed: move the null side back."""
        closings = self._closings(records)
        kept, moved = [[] for _ in output], [[] for _ in output]
        for number, results in enumerate(output):
            for result in results:
                closed_at = closings.get(_unmatched_value(result), number)
                (moved[closed_at] if closed_at < number else kept[number]).append(result)
        return [
            own + closed if given["key"] is None else closed + own
            for given, own, closed in zip(records, kept, moved, strict=True)
        ]

    def of_both(self, records, output):
        """Leave out a null side that Kafka Streams sends before the window closes, or may take back."""
        now, unsure, closings = 0, set(), self._closings(records)
        for number, (given, results) in enumerate(zip(records, output, strict=True)):
            now = max(now, given["timestamp"])
            if is_complete(given) and 0 < now - self._window_end(given) <= self._grace:
                unsure.add(given["value"])
            matches = [result[1].split("&") for result in results if not _unmatched_value(result)]
            partners = {value for match in matches for value in match} - {given["value"]}
            unsure |= {value for value in partners if closings.get(value, number) < number}
        return [
            [result for result in results if _unmatched_value(result) not in unsure] for results in output
        ]

    def _window_end(self, given):
        return given["timestamp"] + self._ahead[given["topic"]]

    def _closings(self, records):
        """By value, the number of the record at which its window is first known to have closed."""
        times = list(accumulate((given["timestamp"] for given in records), max))
        return {
            given["value"]: max(number, bisect_right(times, self._window_end(given) + self._grace))
            for number, given in enumerate(records)
            if is_complete(given)
        }

    def _off_retention_edge(self, records):
        """Kafka Streams drops a record a millisecond before its last match can come."""
        retention = sum(self._ahead.values()) + self._grace
        stored = {"left": [], "right": []}
        for given in records:
            if is_complete(given):
                side, other = ("left", "right") if given["topic"] == "left" else ("right", "left")
                edge = max((time for _, time in stored[other]), default=0) - retention
                in_span = -self._ahead[other] <= edge - given["timestamp"] <= self._ahead[side]
                if in_span and (given["key"], edge) in stored[other]:
                    continue
                stored[side].append((given["key"], given["timestamp"]))
            yield given


def _unmatched_value(result):
    left, right = result[1].split("&")
    return left if right == "None" else right if left == "None" else None


class InnerForeignKeyJoin(Exact):
    def of_kafka_streams(self, records, output):
        """Drop tombstones for absent rows, and stamp one for a row that names nothing with its own time."""
        present, kept = set(), []
        for given, results in zip(records, output, strict=True):
            names_nothing = given["topic"] == "left" and (given["value"] or "x").startswith("x")
            kept.append([])
            for key, value, timestamp in results:
                if value is not None or key in present:
                    kept[-1].append([key, value, given["timestamp"] if names_nothing else timestamp])
                (present.discard if value is None else present.add)(key)
        return kept


class Versioned(Exact):
    def records(self, records):
        """A record with no key does not move the time of Kafka Streams' store."""
        return [given for given in records if given["key"] is not None]


class VersionedUpdates(Versioned):
    def of_kafka_streams(self, records, output):
        """It also sends a version that is older than its key's latest."""
        latest, kept = {}, []
        for results in output:
            kept.append([result for result in results if result[2] >= latest.get(result[0], 0)])
            latest |= {key: timestamp for key, _, timestamp in kept[-1]}
        return kept


class Suppression(Exact):
    def __init__(self, takes_tombstones):
        self._takes_tombstones = takes_tombstones

    def records(self, records):
        """In Kafka Streams a record that is dropped above the step does not move its time."""
        return [given for given in records if is_complete(given) or (given["key"] and self._takes_tombstones)]


def allowance_for(steps):
    if any("history" in given for step in steps for given in step.values() if isinstance(given, dict)):
        return VersionedUpdates() if "table" in steps[-2] else Versioned()
    options = {verb: given for step in steps for verb, given in step.items() if isinstance(given, dict)}
    window, join = options.get("window", {}), options.get("join", {})
    if "suppress" in options:
        return Suppression("table" in options)
    if window.get("type") == "sliding":
        return Sliding(window)
    if window.get("type") == "session" and "grace" in window:
        return Sessions(window)
    if any(given.get("outputMode") == "append" for given in options.values()):
        return FinalResults()
    if "grace" in join:
        return StreamJoin(join)
    if "table" in options and "foreignKey" in join and join["type"] == "inner":
        return InnerForeignKeyJoin()
    return Exact()
