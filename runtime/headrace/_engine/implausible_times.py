"""Points out event times that are valid but probably not meant, such as seconds taken for milliseconds."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial

from headrace._api.user_code.expressions import Expression
from headrace._compile.graph.nodes import Reader
from headrace._compile.plan.plan import Plan
from headrace._engine.source_warnings import warn_once
from headrace._serdes.values.event_time import (
    END_OF_TIME,
    EPOCH,
    PER_SECOND,
    UNIT_NAMES,
    TimeUnit,
    wall_clock,
)

Doubt = Callable[[int], str | None]

_HOUR = 3_600_000
_YEAR = 366 * 24 * _HOUR
# From 1990 to 2100, in seconds.
_LIKELY_SECONDS = range(631_152_000, 4_102_444_800)
# From 2000 to 2040, in a spreadsheet's days.
_SPREADSHEET_DAYS = range(36_526, 51_136)
_SPREADSHEET_EPOCH = 25_569
_COMPACT_DATES = range(19_900_101, 21_000_101)
_IF_MEANT = ". If it is right as it is, say so with timestampUnit: ms"


def likely_unit(number: float) -> TimeUnit | None:
    """The unit in which a number is a time of our days."""
    first, last = _LIKELY_SECONDS.start, _LIKELY_SECONDS.stop
    return next((unit for unit, count in PER_SECOND.items() if first * count <= number < last * count), None)


class TimeWatch:
    """Looks at a source's event times until one is worth a warning."""

    def __init__(self, node: Reader, plan: Plan) -> None:
        self._node = node
        self._plan = plan
        self._unit = node.timestamp_unit or "ms"
        self.clear = (0, 0)
        """From the first of these times up to the second, none needs a look."""
        self._source = node.timestamp.source if isinstance(node.timestamp, Expression) else "..."
        self._doubts: dict[range, Doubt] = {}
        """Spans of time that do not overlap, each with what there is to say of a time in it."""
        if node.timestamp_unit is None:
            self._doubts = {
                self._misread("s"): partial(self._in_another_unit, "s"),
                range(wall_clock() + _YEAR, END_OF_TIME): self._far_ahead,
            }
            if node.timestamp is not None:
                self._doubts |= {
                    range(_SPREADSHEET_DAYS.start): self._made_up,
                    _SPREADSHEET_DAYS: self._spreadsheet_date,
                    _COMPACT_DATES: self._compact_date,
                }
        elif self._unit != "ms":
            others = (unit for unit in PER_SECOND if unit != self._unit)
            self._doubts = {self._misread(unit): partial(self._in_another_unit, unit) for unit in others}
        self._keep(self._doubts)

    def look_at(self, time: int) -> tuple[int, int]:
        """For a time outside `clear`, which it then returns."""
        for span, doubt in self._doubts.items():
            if time in span and (message := doubt(time)):
                self._keep(())
                advice = "" if self._node.timestamp_unit else _IF_MEANT
                warn_once(self._plan, self._node, "time", f"the event time {message}{advice}")
        if (place := bisect_right(self._edges, time)) % 2:
            self.clear = self._edges[place - 1], self._edges[place]
        return self.clear

    def _keep(self, spans: Iterable[range]) -> None:
        self._doubts = {span: self._doubts[span] for span in sorted(spans, key=lambda span: span.start)}
        self._edges = [0, *(edge for span in self._doubts for edge in (span.start, span.stop)), END_OF_TIME]

    def _misread(self, unit: TimeUnit) -> range:
        """What the likely times of a unit come to, when they are read in the source's."""
        ends = (_LIKELY_SECONDS.start, _LIKELY_SECONDS.stop)
        return range(*(end * PER_SECOND[unit] * 1000 // PER_SECOND[self._unit] for end in ends))

    def _made_up(self, _time: int) -> None:
        """Times that start near zero are a test's, and may well grow into what would look like dates."""
        self._keep(span for span in self._doubts if span.start > _COMPACT_DATES.start)

    def _in_another_unit(self, unit: TimeUnit, time: int) -> str | None:
        if time % _HOUR == 0:
            return None
        return (
            f"{time * PER_SECOND[self._unit] // 1000} is {_shown(time)} in {UNIT_NAMES[self._unit]}, and "
            f"looks like {UNIT_NAMES[unit]}. If it is, set timestampUnit: {unit}"
        )

    def _far_ahead(self, time: int) -> str | None:
        if time < wall_clock() + _YEAR:
            return None
        return (
            f"{time} is {_shown(time)}, far in the future, which makes other records late. Check its unit, "
            "or refuse such times with watermark.maxAhead"
        )

    def _spreadsheet_date(self, time: int) -> str | None:
        if time % 500 == 0:
            return None
        return (
            f"{time} is {_shown(time)}, and looks like a spreadsheet's date, in days. If it is, write "
            f"`timestamp: ({self._source} - {_SPREADSHEET_EPOCH}) * 86400000`"
        )

    def _compact_date(self, time: int) -> str | None:
        if not (1 <= time // 100 % 100 <= 12 and 1 <= time % 100 <= 31):
            return None
        return (
            f"{time} is {_shown(time)}, and looks like a date's digits. If it is, write "
            f"`timestamp: str({self._source})`"
        )


def _shown(timestamp: int) -> str:
    try:
        return f"{EPOCH + timedelta(milliseconds=timestamp):%Y-%m-%d %H:%M:%S} UTC"
    except OverflowError:
        return "after the year 9999"
