"""Steps that several properties use."""

from tests.properties.inputs import DELAY

OUT = {"to": {"topic": "out"}}
GROUPINGS = {"key": {"groupBy": "key"}, "group": {"groupBy": "value.group"}}
"""The second goes through a repartition topic."""
WINDOWS = {
    "tumbling": {"type": "tumbling", "size": 10},
    "hopping": {"type": "hopping", "size": 10, "advance": 4},
    "sliding": {"type": "sliding", "size": 10},
    "session": {"type": "session", "gap": 5},
}
# Windows count a record with no value, as Kafka Streams' do. The models need not know.
WITH_VALUES = {"filter": "value is not None"}

_RETRACTABLE = {"rows": "count()"} | {kind: f"{kind}(value.amount)" for kind in ("count", "sum", "avg")}
_FIELDS = _RETRACTABLE | {kind: f"{kind}(value.amount)" for kind in ("min", "max")}
_FOLDS = {
    "count": ("count", {}),
    "sums": ("aggregate", {"fields": _RETRACTABLE}),
    "fields": ("aggregate", {"fields": _FIELDS | {"first": "first(timestamp)", "last": "last(timestamp)"}}),
    "reduce": ("reduce", {"add": "max(acc, value, key=lambda row: row['id'])"}),
    "ids": ("aggregate", {"init": "[]", "add": "sorted([*acc, value.id])"}),
}


def stream(topic="left", watermark=False):
    options = {"watermark": {"delay": f"{DELAY}ms"}} if watermark else {}
    return {"name": topic, "stream": {"topic": topic, **options}}


def source_table(topic="left", verb="table"):
    return {"name": topic, verb: {"topic": topic, "store": topic}}


def fold(name, store="folded", **options):
    """Each has a twin in models.FOLDS."""
    verb, given = _FOLDS[name]
    return {verb: {"store": store, **given, **options}}


def windowed(window, by, name, mode="update", store="folded", **options):
    durations = {field: f"{given}ms" if type(given) is int else given for field, given in window.items()}
    merge = {"merge": "sorted(acc + other)"} if (window["type"], name) == ("session", "ids") else {}
    return [GROUPINGS[by], {"window": durations | options}, fold(name, store, outputMode=mode, **merge)]


def join(kind, **options):
    return {"join": {"with": "right", "type": kind, "value": "[left.id, right.id]", **options}}
