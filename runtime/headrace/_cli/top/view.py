"""One screen: the app's trends and problems, then its instances, steps, copies, topics and stores."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from headrace._cli.inspecting.combining.overview import Readings
from headrace._cli.top.readings import AppFigures, Figures, Reading
from headrace._cli.top.steps import Steps
from headrace._cli.top.tables import table_of
from headrace._cli.units import duration, number, share, size, sparkline
from headrace._instance.logs import printable

Measure = tuple[Callable[[Figures], float | None], Callable[[float], str]]
"""How to find a figure, and how to write it."""

_Names = TypeVar("_Names", bound=tuple[str, ...])

_HISTORY = 300
_LABEL_WIDTH, _VALUE_WIDTH = 16, 10
_TWO_TRENDS_FROM = 78


def _rate(name: str, unit: Callable[[float], str] = number) -> Measure:
    return lambda figures: figures.rate(f"{name}_total"), unit


def _total(name: str, unit: Callable[[float], str] = number) -> Measure:
    return lambda figures: figures.total(name), unit


def _in_state(name: str, state: str) -> Measure:
    return lambda figures: figures.where(state=state).total(name), number


_IN, _OUT = _rate("records_consumed"), _rate("records_produced")
_LAG: Measure = (Figures.lag, number)
_BEHIND: Measure = (Figures.seconds_behind, duration)
_BUSY: Measure = (Figures.busy, share)
_DELAY: Measure = (lambda figures: figures.highest("event_time_delay_seconds"), duration)
_TRENDS: dict[str, Measure] = {
    "records in/s": (lambda figures: figures.rate_of_users_topics("records_consumed_total"), number),
    "records out/s": (lambda figures: figures.rate_of_users_topics("records_produced_total"), number),
    "bytes in/s": _rate("consumed_bytes", size),
    "bytes out/s": _rate("produced_bytes", size),
    "lag": _LAG,
    "behind": _BEHIND,
    "busy": _BUSY,
    "commit time": (Figures.commit_seconds, duration),
    "event-time delay": _DELAY,
    "left to restore": _total("restore_remaining_records"),
    "errors/s": _rate("record_errors"),
    "late records/s": _rate("late_records"),
}
_OF_INSTANCES = {
    "THREADS": _total("threads"),
    "TASKS": _total("tasks"),
    "IN/s": _IN,
    "LAG": _LAG,
    "BUSY": _BUSY,
    "ABORTS": _total("aborts_total"),
    "REBAL": _total("rebalances_total"),
    "RESTARTS": _total("thread_restarts_total"),
}
_OF_PLACEMENT = {
    "WARM": _in_state("standby_tasks", "warm"),
    "COLD": _in_state("standby_tasks", "cold"),
    "STANDBY LAG": _total("standby_lag_records"),
    "STANDBY DISK": _total("standby_disk_bytes", size),
    "INCOMING": _total("incoming_tasks"),
    "PARKED": _in_state("tasks", "parked"),
}
_OF_TOPICS: dict[str, Measure] = {
    "IN/s": _IN,
    "OUT/s": _OUT,
    "LAG": _LAG,
    "BEHIND": _BEHIND,
    "SLOWEST": (Figures.slowest_partition, "#{:.0f}".format),
}
_OF_STORES = {"SIZE": _total("store_size_bytes", size), "CACHE HITS": (Figures.cache_hit_share, share)}
_STEP_COUNTERS = {
    "ERRORS": "record_errors_total",
    "LATE": "late_records_total",
    "DROPPED": "records_dropped_total",
    "DUPLICATES": "duplicate_records_total",
}
# The first that any thread is in stands for the instance.
_STATES = ("failed", "waiting", "starting", "joining", "restoring", "stopping", "running")


class View:
    def __init__(self, title: str, sparklines: bool) -> None:
        self._title = title
        self._sparklines = sparklines
        self._readings: list[Reading] = []
        self._history: dict[str, deque[float | None]] = defaultdict(lambda: deque(maxlen=_HISTORY))
        self._trouble: str | None = None
        self._names: dict[str, str] = {}
        self._steps = Steps(is_brief=sparklines)

    def update(
        self, readings: list[Reading], trouble: str | None, inspections: Readings | None = None
    ) -> None:
        self._steps.update(inspections or {})
        self._names |= {
            at: it.report.name for at, it in (inspections or {}).items() if not isinstance(it, str)
        }
        self._readings, self._trouble = readings, trouble
        for name, (find, _) in _TRENDS.items():
            self._history[name].append(find(AppFigures(readings)))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        app = AppFigures(self._readings)
        ready = f"{app.total('ready') or 0:.0f} of {len(self._readings)} instances ready"
        yield Text.assemble((self._title, "bold"), f"  {ready}  {time.strftime('%H:%M:%S')}")
        problems = [f"{each.instance}: {problem}" for each in self._readings for problem in each.problems]
        for problem in filter(None, [self._trouble, *problems]):
            yield Text(printable(problem), "red")
        instances = {(self._named(each.instance), _state(each)): Figures([each]) for each in self._readings}
        yield from _spaced(
            self._trends(app, options), _table(("INSTANCE", "STATE"), instances, _OF_INSTANCES)
        )
        yield from self._steps.parts()
        yield from _spaced(*self._tables(app))

    def _named(self, instance: str) -> str:
        """One that is reached by URL has a name of its own, which the sentences use."""
        name = self._names.get(instance, instance)
        return instance if name == instance else f"{instance} ({name})"

    def _trends(self, app: Figures, options: ConsoleOptions) -> Table:
        abreast = 2 if self._sparklines and options.max_width >= _TWO_TRENDS_FROM else 1
        room = max(1, options.max_width // abreast - _LABEL_WIDTH - _VALUE_WIDTH - 3)
        table = Table.grid(padding=(0, 1))
        for _ in range(abreast):
            table.add_column(width=_LABEL_WIDTH, no_wrap=True)
            table.add_column(width=_VALUE_WIDTH, no_wrap=True, justify="right", style="bold")
            table.add_column(width=room if self._sparklines else None, no_wrap=True, style="cyan")
        cells = []
        for name, measure in _TRENDS.items():
            recent = list(self._history[name])[-room:] if self._sparklines else []
            cells += [name, _show(measure, app), sparkline(recent, options.ascii_only)]
        for start in range(0, len(cells), 3 * abreast):
            table.add_row(*cells[start : start + 3 * abreast])
        return table

    def _tables(self, app: Figures) -> Iterator[Table]:
        if any(find(app) for find, _ in _OF_PLACEMENT.values()):
            yield _table(
                ("INSTANCE",), {(each.instance,): Figures([each]) for each in self._readings}, _OF_PLACEMENT
            )
        topics = app.subjects("topic", "records_consumed_total", "records_produced_total")
        yield _table(("TOPIC",), {(topic,): app.where(topic=topic) for topic in topics}, _OF_TOPICS)
        stores = app.subjects("store", "store_size_bytes")
        yield _table(("STORE",), {(store,): app.where(store=store) for store in stores}, _OF_STORES)
        counters = _STEP_COUNTERS.values()
        steps = {(self._steps.name_of(it),): app.where(step=it) for it in app.subjects("step", *counters)}
        eventful = {step: figures for step, figures in steps.items() if any(map(figures.total, counters))}
        yield _table(("STEP",), eventful, {title: _total(name) for title, name in _STEP_COUNTERS.items()})


def _spaced(*tables: Table) -> RenderResult:
    for table in tables:
        if table.row_count:
            yield from (Text(), table)


def _state(reading: Reading) -> str:
    if not reading.values:
        return "unknown"
    return next((state for state in _STATES if Figures([reading], state=state).total("threads")), "idle")


def _table(titles: _Names, rows: Mapping[_Names, Figures], measures: Mapping[str, Measure]) -> Table:
    cells = (
        [*names, *(_show(each, figures) for each in measures.values())] for names, figures in rows.items()
    )
    return table_of(titles, list(measures), cells)


def _show(measure: Measure, figures: Figures) -> str:
    find, unit = measure
    return "-" if (value := find(figures)) is None else unit(value)
