"""The part of the screen that looks inside: steps, the bottleneck, clocks and hot keys."""

from collections import deque
from collections.abc import Callable, Iterator

from rich.console import RenderableType
from rich.text import Text

from headrace._cli.inspecting.combining.figures import Overview, StepFigures
from headrace._cli.inspecting.combining.overview import Readings, combine, earliest_since_restart
from headrace._cli.top.tables import table_of
from headrace._cli.units import duration, number, share
from headrace._instance.logs import printable

_READINGS = 4
"""Figures span this many, since one batch may take much of an interval."""
_ROWS, _CLOCKS, _KEYS = 12, 3, 5
"""The most that a terminal shows."""
_HOT_FROM = 0.05


class Steps:
    def __init__(self, is_brief: bool) -> None:
        self._is_brief = is_brief
        self._history: deque[Readings] = deque(maxlen=_READINGS)
        self._overview = combine({}, {})

    def update(self, readings: Readings) -> None:
        self._overview = combine(readings, earliest_since_restart(self._history, readings))
        self._history.append(readings)

    def name_of(self, label: str) -> str:
        return next((each.step.id for each in self._overview.steps if each.step.label == label), label)

    def parts(self) -> Iterator[RenderableType]:
        overview = self._overview
        if overview.verdict or overview.gaps:
            yield Text()
        yield from (Text(printable(gap), "yellow") for gap in overview.gaps)
        if overview.verdict:
            yield Text(printable(overview.verdict.sentence), "bold")
        if overview.steps:
            yield Text()
            yield from self._table(overview)
            yield from self._hot_keys(overview)
            yield from self._clocks(overview)

    def _table(self, overview: Overview) -> Iterator[RenderableType]:
        bottleneck = overview.verdict and overview.verdict.bottleneck
        by_time = sorted(overview.steps, key=lambda each: (each.step.id != bottleneck, -_time(each)))
        kept = {each.step.id for each in by_time[: self._most(_ROWS)]}
        columns: dict[str, Callable[[StepFigures], str]] = {
            "IN/s": lambda each: _known(each.in_rate, number),
            "OUT/s": lambda each: _known(each.out_rate, number),
            "TIME": lambda each: _known(each.share, share),
            "PER RECORD": lambda each: _known(each.micros_per_record, _micros),
        }
        if any(each.outside_share for each in overview.steps):
            columns["CALLS"] = lambda each: _known(each.outside_share or None, share)
        columns[""] = lambda each: "<- bottleneck" if each.step.id == bottleneck else ""
        shown = (each for each in overview.steps if each.step.id in kept)
        rows = [[each.step.id, *(cell(each) for cell in columns.values())] for each in shown]
        yield table_of(["STEP"], list(columns), rows)
        yield from _more(len(overview.steps) - len(kept), "steps that take less time")

    def _hot_keys(self, overview: Overview) -> Iterator[RenderableType]:
        keys = [
            (each.step.id, key)
            for each in overview.steps
            for key in each.hot_keys
            if (key is each.hot_keys[0] if key.share is None else key.share >= _HOT_FROM)
        ]
        keys.sort(key=lambda pair: -(pair[1].share or 0))
        rows = [
            [
                key.key,
                step,
                _known(key.share, share),
                number(key.rate),
                _known(key.partition, "#{:.0f}".format),
            ]
            for step, key in keys[: self._most(_KEYS)]
        ]
        if rows:
            yield from (Text(), table_of(["HOT KEY", "STEP"], ["SHARE", "IN/s", "PARTITION"], rows))
            yield from _more(len(keys) - len(rows), "keys")

    def _clocks(self, overview: Overview) -> Iterator[RenderableType]:
        waits = [(each.step.id, each.wait) for each in overview.steps if each.wait]
        waits.sort(key=lambda pair: (pair[1].clock.time is not None, pair[1].clock.time))
        shown = waits[: self._most(_CLOCKS)]
        for step, wait in shown:
            yield from (Text(), Text.assemble((printable(step), "bold"), f": {printable(wait.sentence)}"))
        yield from _more(len(waits) - len(shown), "steps with later clocks")

    def _most(self, on_a_terminal: int) -> int | None:
        return on_a_terminal if self._is_brief else None


def _more(count: int, what: str) -> Iterator[Text]:
    if count:
        yield Text(f"and {count} more {what}: pipe the output to see all", "dim")


def _time(step: StepFigures) -> float:
    return max(step.share or 0, step.outside_share or 0)


def _micros(micros: float) -> str:
    return f"{number(micros)} us" if micros < 999.5 else duration(micros / 1e6)


def _known(value: float | None, unit: Callable[[float], str]) -> str:
    return "-" if value is None else unit(value)
