"""The topologies that both systems run. Each expression here has a twin in Expressions.java."""

from itertools import product

CODE = """
import headrace

class Ticker(headrace.Processor):
    def init(self, context):
        self.context, self.seen = context, 0
        context.schedule("7ms", self.tick, clock="stream_time")

    def tick(self, now):
        self.context.forward("tick", f"{self.seen} at {now}")

    def process(self, record):
        self.seen += 1
        self.context.forward(record.key, record.value)
"""

LETTER = "None if value is None or value[0] == 'x' else value[0]"
# Folds build text, so a result shows which records went in and in what order.
_ADD = "f'{acc}+{value}'"
_FOLDS = {"count": {}, "reduce": {"add": _ADD}, "aggregate": {"init": "'0'", "add": _ADD}}

FILTER = {"filter": "value is None or value[0] != 'b'"}
BY_KEY, BY_LETTER = {"groupBy": "key"}, {"groupBy": LETTER}
OUT = {"to": {"topic": "out"}}
WINDOWS = {
    "tumbling": {"type": "tumbling", "size": "10ms"},
    "hopping": {"type": "hopping", "size": "15ms", "advance": "5ms"},
    "uneven-hopping": {"type": "hopping", "size": "10ms", "advance": "4ms"},
    "sliding": {"type": "sliding", "size": "10ms"},
    "session": {"type": "session", "gap": "5ms"},
}
_GRACES = {"open": {}, "grace0": {"grace": "0ms"}, "grace6": {"grace": "6ms"}}


def source(kind, topic="left", **options):
    return {"name": topic, kind: {"topic": topic, **options} | ({} if kind == "stream" else {"store": topic})}


def fold(verb, **options):
    return {verb: {"store": "folded", **_FOLDS[verb], **options}}


def retracting(verb):
    return fold(verb) if verb == "count" else fold(verb, subtract="f'{acc}-{value}'")


def join(kind, **options):
    return {"join": {"with": "right", "type": kind, "value": "f'{left}&{right}'", **options}}


def windowed(window, verb, mode="update", **options):
    merge = {"merge": "f'{acc}|{other}'"} if (window, verb) == ("session", "aggregate") else {}
    return [BY_KEY, {"window": WINDOWS[window] | options}, fold(verb, outputMode=mode, **merge)]


def _aggregations():
    stream, table = source("stream"), source("table")
    for verb in _FOLDS:
        yield f"{verb}-by-key", [stream, BY_KEY, fold(verb)]
        yield f"{verb}-by-value", [stream, BY_LETTER, fold(verb)]
        yield f"{verb}-regrouped-table", [table, BY_LETTER, retracting(verb)]
    for verb in ("reduce", "aggregate"):
        deleting = fold(verb, add="None if value[0] == 'x' else f'{acc}+{value}'")
        yield f"{verb}-that-deletes", [stream, BY_KEY, deleting]
    yield "aggregate-table-by-key", [table, BY_KEY, retracting("aggregate")]
    yield "aggregate-filtered-table", [table, FILTER, BY_LETTER, retracting("aggregate")]
    counts = [stream, BY_KEY, fold("reduce", store="first")]
    yield "count-regrouped-reduce", [*counts, BY_LETTER, retracting("count")]


def _windows():
    for window, grace, mode in product(WINDOWS, _GRACES, ("update", "append")):
        if (grace, mode) != ("open", "append"):
            for verb in _FOLDS if grace == "grace6" and window != "uneven-hopping" else ["aggregate"]:
                steps = windowed(window, verb, mode, **_GRACES[grace])
                yield f"{window}-{verb}-{grace}-{mode}", [source("stream"), *steps]


def _stream_joins():
    sides = [source("stream", "right"), source("stream")]
    spans = {"even": ("5ms", "5ms"), "back": ("11ms", "2ms"), "ahead": ("0ms", "10ms")}
    for kind, span, grace in product(("inner", "left", "outer"), spans, _GRACES):
        if grace != "open" or kind == "inner":
            before, after = spans[span]
            step = join(kind, store="joined", before=before, after=after, **_GRACES[grace])
            yield f"streams-{kind}-{span}-{grace}", [*sides, step]


def _table_joins():
    stream, table, right = source("stream"), source("table"), source("table", "right")
    everywhere = source("globalTable", "right")
    for kind in ("inner", "left"):
        yield f"stream-table-{kind}", [right, stream, join(kind)]
        yield f"rekeyed-stream-table-{kind}", [right, stream, {"selectKey": LETTER}, join(kind)]
        yield f"stream-global-{kind}", [everywhere, stream, join(kind)]
        yield f"stream-global-by-value-{kind}", [everywhere, stream, join(kind, foreignKey=LETTER)]
        yield f"foreign-key-{kind}", [right, table, join(kind, store="joined", foreignKey=LETTER)]
    for kind in ("inner", "left", "outer"):
        tables = [right, table, join(kind, store="joined")]
        yield f"tables-{kind}", tables
        yield f"aggregate-of-tables-{kind}", [*tables, BY_LETTER, retracting("aggregate")]
    yield "tables-filter", [right, table, join("outer", store="joined"), FILTER]
    filtered = [source("table", "right") | {"name": "whole"}, FILTER | {"name": "right"}]
    yield "stream-filtered-table", [*filtered, stream, join("left")]


def _tables():
    stream, table, to_table = source("stream"), source("table"), {"toTable": {"store": "rows"}}
    yield "table", [table]
    yield "table-filter", [table, FILTER]
    yield "reduce-filter", [stream, BY_KEY, fold("reduce"), FILTER]
    yield "table-map-filter", [table, {"mapValues": LETTER}, FILTER]
    yield "table-map", [table, {"mapValues": "value.upper()"}]
    yield "table-map-to-null", [table, {"mapValues": LETTER}]
    yield "to-table", [stream, to_table]
    yield "rekeyed-to-table-and-back", [stream, {"selectKey": LETTER}, to_table, {"toStream": {}}]
    merged = [source("stream", "right"), stream, {"merge": ["left", "right"]}]
    yield "merged-streams-windowed", [*merged, *windowed("tumbling", "aggregate", grace="6ms")]
    yield "punctuation", [stream, {"process": {"processor": "Ticker"}}]


def _versioned_tables():
    left, right = (source("table", side, history="15ms") for side in ("left", "right"))
    yield "table-versioned", [left]
    yield "aggregate-versioned-table", [left, BY_LETTER, retracting("aggregate")]
    yield "stream-versioned-left", [right, source("stream"), join("left")]
    yield "tables-versioned-outer", [right, left, join("outer", store="joined")]
    yield "foreign-key-versioned-left", [right, left, join("left", store="joined", foreignKey=LETTER)]


def _suppressions():
    stream, table = source("stream"), source("table")
    suppress = {"suppress": {"interval": "7ms", "store": "held"}}
    yield "suppressed-table", [table, suppress]
    yield "suppressed-reduce", [stream, BY_KEY, fold("reduce"), suppress]
    yield "suppressed-windows", [stream, *windowed("tumbling", "aggregate", grace="6ms"), suppress]
    held = [source("table", "right") | {"name": "whole"}, suppress | {"name": "right"}]
    yield "stream-suppressed-table", [*held, stream, join("left")]


SCENARIOS = {
    name: [*steps, OUT]
    for family in (
        _aggregations,
        _windows,
        _stream_joins,
        _table_joins,
        _tables,
        _versioned_tables,
        _suppressions,
    )
    for name, steps in family()
}
