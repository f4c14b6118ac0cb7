"""What an instance shows of its steps at /inspect, /tail and /profile. Each speaks for itself alone.

A step is named by its id throughout. Event times are epoch milliseconds, and other times are Unix seconds.
Keys and values are JSON text, cut short with "…" where they are long.
"""

from typing import Literal

import msgspec

from headrace.model.report import InstanceReport

Activity = Literal["fetching", "sending", "committing", "restoring", "other"]
"""What a thread does outside any step. Fetching includes waiting for records, or for calls to end."""


class Step(msgspec.Struct, rename="camel"):
    id: str
    """Its name if it has one, and else its label."""
    label: str
    """As in messages and dead letters, such as `step 3 (filter big)`."""
    number: int
    verb: str
    parents: list[str] = []
    includes: list[str] = []
    """The labels of steps that do no work of their own, such as the `window` before a `count`."""
    aliases: list[str] = []
    """Their names."""
    reads: list[str] = []
    """The user's topics."""
    writes: list[str] = []
    """The user's topics, or a sink's name."""
    repartitions: list[str] = []
    stores: list[str] = []
    waits_on_time: bool = False
    place: str | None = None
    """The file and line that added it, for a step written in Python."""
    code: str | None = None
    """Its YAML or Python, with the functions that it names. Only with the token."""


class StepTotals(msgspec.Struct, rename="camel"):
    """Since the instance started. Work that is skipped, or done again after an abort, counts too."""

    records_in: int = 0
    records_out: int = 0
    seconds: float = 0
    """Of its threads' time, by sampling."""
    outside_seconds: float = 0
    """The time of its calls or a sink's writes, over their concurrency."""
    errors: int = 0
    dropped: int = 0
    late: int = 0
    duplicates: int = 0


class Edge(msgspec.Struct):
    source: str
    target: str
    records: int


class Clock(msgspec.Struct, rename="camel"):
    """Event time in one task, at a step that waits on it or at a repartition topic that passes it on."""

    partition: int
    time: int | None
    """None until a record has started it."""
    is_watermark: bool
    """Otherwise it is stream time: the latest timestamp that this task has seen."""
    is_idle: bool = False
    topic: str | None = None
    """The input that decides it. Its partition is the task's."""
    step: str | None = None
    """The step above whose open results hold it further back, if any does."""
    delay: int = 0
    """By how many milliseconds that input's watermark trails its latest timestamp."""
    has_idle_after: bool = False
    due: int | None = None
    """The time at which the step next closes, expires or fires something, where it knows."""


class HotKey(msgspec.Struct):
    key: str
    records: float
    """An estimate."""
    partition: int | None = None
    """None where its records are combined before they are brought together."""


class HotKeys(msgspec.Struct):
    """Of the records that one thread has given a stateful step in the last `seconds`."""

    seconds: float
    records: float
    keys: list[HotKey]


class LargeRow(msgspec.Struct):
    store: str
    partition: int
    key: str | None
    """None for a row of the step's own bookkeeping."""
    size: int
    """In bytes, as it is stored."""


class Failure(msgspec.Struct, rename="camel"):
    """The records that failed in one way since the instance started, or a fault that stopped a thread."""

    step: str | None
    """None for a fault of a thread or a task."""
    kind: str
    """Such as `KeyError at app.py:12`. It holds nothing of any record."""
    count: int
    last_at: float
    place: str | None = None
    """Of the last record, as topic[partition]@offset."""
    cause: str | None = None
    """Of the last record. Only with the token, as is the traceback."""
    traceback: str | None = None


class Inspection(msgspec.Struct, rename="camel"):
    report: InstanceReport
    """As at /status."""
    application_id: str
    started_at: float
    """Totals start again when it changes."""
    taken_at: float
    has_queries: bool
    has_token: bool
    """Whether the request had it, so that code, keys and causes are filled in."""
    on_error: Literal["fail", "skip", "deadLetter"]
    dead_letter_topic: str | None = None
    steps: list[Step] = []
    """Parents first. Empty until a thread has loaded the topology."""
    totals: dict[str, StepTotals] = {}
    edges: list[Edge] = []
    activities: dict[Activity, float] = {}
    """In seconds. With those of the steps, they add up to all of its threads' time."""
    clocks: dict[str, list[Clock]] = {}
    senders: dict[str, list[Clock]] = {}
    """By repartition topic, the watermarks of the tasks that write it. Its readers follow the least."""
    hot_keys: dict[str, list[HotKeys]] = {}
    """One for each thread."""
    large_rows: dict[str, list[LargeRow]] = {}
    """The largest of those written since their tasks were opened."""
    failures: list[Failure] = []


class Sighting(msgspec.Struct, omit_defaults=True):
    step: str
    event: Literal["in", "out", "state", "dropped", "late", "duplicate", "failed"]
    key: str | None = None
    value: str | None = None
    """For `state`, the row afterwards, or None if it is gone."""
    timestamp: int | None = None
    headers: str | None = None
    window: tuple[int, int | None] | None = None
    store: str | None = None
    before: str | None = None
    """For `state`, the row before, or None if there was none."""
    cause: str | None = None


class Trace(msgspec.Struct):
    """What one task did with one record, or with one result that time or a commit let go."""

    at: float
    partition: int
    topic: str | None
    """With `offset`, the input record that led to it, if there is one."""
    offset: int | None
    sightings: list[Sighting]
    cut: bool = False
    """Whether it had more sightings than are shown."""


class Tail(msgspec.Struct, tag=True):
    """What has been seen since the listener last asked."""

    traces: list[Trace]
    missed: int = 0
    """With a key: how many of its traces were left out to keep within the rate."""
    silent: list[str] = []
    """Why some threads did not answer."""


class Frame(msgspec.Struct, frozen=True, array_like=True):
    function: str
    file: str
    line: int
    is_users: bool = False
    """Whether it is the app's own code, and not Headrace's or a library's."""
    text: str | None = None
    """The user's line. Only with the token."""


class Stack(msgspec.Struct):
    thread: int
    doing: str
    """A step's id, an Activity, or `calls and sinks` for user code that runs beside the main loop."""
    frames: list[Frame]
    """Outermost first."""
    seconds: float


class Profile(msgspec.Struct, tag=True):
    seconds: float
    stacks: list[Stack]
    silent: list[str] = []
    """Why some threads did not answer."""


def find_step(steps: list[Step], wanted: str) -> Step | None:
    """By its name, its label, its number or the name of its store."""

    def numbers(step: Step) -> list[str]:
        return [label.split()[1] for label in (step.label, *step.includes)]

    for names in (
        lambda step: (step.id, step.label, *step.aliases, *step.includes),
        numbers,
        lambda step: step.stores,
    ):
        if found := next((step for step in steps if wanted in names(step)), None):
            return found
    return None
