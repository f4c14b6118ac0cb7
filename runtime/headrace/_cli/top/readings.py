"""What instances' metrics say at one moment, and the rates since the moment before."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from headrace._cli.inspecting.sources import Source
from headrace._cli.kubectl import NoAnswerError
from headrace.model.report import InstanceReport

Labels = frozenset[tuple[str, str]]
Series = dict[str, dict[Labels, float]]
"""By a metric's name, less `headrace_`."""


@dataclass(frozen=True)
class Reading:
    instance: str
    taken_at: float = 0
    values: Series = field(default_factory=dict)
    rates: Series = field(default_factory=dict)
    """Empty on the first reading, and on the first after a restart."""
    problems: list[str] = field(default_factory=list)
    shows_steps: bool = False
    """Instances of the first releases do not."""


def read(source: Source, instance: str, before: Reading | None) -> Reading:
    """An instance that does not answer has no values, and a problem that says why."""
    try:
        text = source.get(instance, "/metrics")
        now, values = time.monotonic(), _parse(text)
        problems = _problems(source.get(instance, "/status")) if "thread_problems" in values else []
    except NoAnswerError as error:
        return Reading(instance, problems=[f"no answer: {error}"])
    except (ValueError, msgspec.DecodeError):
        return Reading(instance, problems=["it is not a Headrace instance"])
    rates: Series = {}
    if before and before.values.get("start_time_seconds") == values["start_time_seconds"]:
        for name in (name for name in values if name.endswith(("_total", "_sum", "_count"))):
            earlier, elapsed = before.values.get(name, {}), now - before.taken_at
            rates[name] = {
                key: (value - earlier.get(key, 0)) / elapsed for key, value in values[name].items()
            }
    return Reading(instance, now, values, rates, problems, "headrace_step_info" in text)


def _parse(text: str) -> Series:
    values: Series = defaultdict(dict)
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            values[sample.name.removeprefix("headrace_")][frozenset(sample.labels.items())] = sample.value
    if "start_time_seconds" not in values:
        raise ValueError("another program's metrics")
    return dict(values)


def _problems(status: str) -> list[str]:
    threads = msgspec.json.decode(status, type=InstanceReport).threads
    return list(dict.fromkeys(f"{t.problem.reason}: {t.problem.message}" for t in threads if t.problem))


class Figures:
    """Figures over some instances, and over the series that have the given labels. None is unknown."""

    def __init__(self, readings: list[Reading], /, **labels: str) -> None:
        self._readings = readings
        self._labels = labels

    def where(self, **labels: str) -> "Figures":
        return type(self)(self._readings, **self._labels, **labels)

    def subjects(self, label: str, *names: str) -> list[str]:
        keys = (key for reading in self._readings for name in names for key in reading.values.get(name, ()))
        return list(dict.fromkeys(dict(key)[label] for key in keys))

    def total(self, name: str) -> float | None:
        return _sum([value for _, value in self._matching(name)])

    def highest(self, name: str) -> float | None:
        return max((value for _, value in self._matching(name)), default=None)

    def rate(self, name: str) -> float | None:
        return _sum([value for _, value in self._matching(name, rates=True)])

    def rate_of_users_topics(self, name: str) -> float | None:
        """Without the internal ones, which would count a record again at each repartition."""
        rates = self._matching(name, rates=True)
        return _sum([value for key, value in rates if "role" not in dict(key)])

    def lag(self) -> float | None:
        # Two instances may name one partition while it moves.
        return _sum(list(dict(self._matching("lag_records")).values())) if self._knows_lag() else None

    def seconds_behind(self) -> float | None:
        return self.highest("lag_seconds") if self._knows_lag() else None

    def slowest_partition(self) -> int | None:
        key, lag = max(self._matching("lag_records"), key=lambda item: item[1], default=(Labels(), 0))
        return int(dict(key)["partition"]) if lag else None

    def busy(self) -> float | None:
        working = sum(self.where(state=state).total("threads") or 0 for state in ("running", "restoring"))
        share = _ratio(self.rate("busy_seconds_total"), working)
        # A batch is counted when it ends, so one interval can get more than its share.
        return share and min(share, 1)

    def commit_seconds(self) -> float | None:
        return _ratio(self.rate("commit_duration_seconds_sum"), self.rate("commit_duration_seconds_count"))

    def cache_hit_share(self) -> float | None:
        hits, misses = (self.rate(f"cache_{kind}_total") or 0 for kind in ("hits", "misses"))
        return _ratio(hits, hits + misses)

    def _knows_lag(self) -> bool:
        """Part of the lag would pass for the whole of it."""
        for reading in self._readings:
            one = Figures([reading])
            if not one.total("ready") or (one.total("tasks") and "lag_records" not in reading.values):
                return False
        return True

    def _matching(self, name: str, rates: bool = False) -> Iterator[tuple[Labels, float]]:
        for reading in self._readings:
            series = (reading.rates if rates else reading.values).get(name, {})
            yield from (item for item in series.items() if item[0].issuperset(self._labels.items()))


class AppFigures(Figures):
    """Over all the instances of an app, which between them must know the lag of every input partition."""

    def _knows_lag(self) -> bool:
        if not (wanted := Figures(self._readings).highest("input_partitions")):
            return super()._knows_lag()
        return len({key for each in self._readings for key in each.values.get("lag_records", ())}) >= wanted


def _sum(values: list[float]) -> float | None:
    return sum(values) if values else None


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None
