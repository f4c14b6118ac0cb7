"""Random topologies that have one right answer, however their input is partitioned and delivered.

A stream's answer is the multiset of its keys, values and timestamps. A table's is its final rows. Keys are
compared by identity, not by spelling. The answer is defined under these conditions, and nothing else is
left out:

- Input times are distinct, and rise across all topics. Or those of streams are out of order, by no more than
  every watermark's delay and every grace.
- A step that depends on order reads only records whose order is defined. It is not defined for input that is
  out of order, for what time emits (closed windows, unmatched records, timeouts), for the results of a
  foreign-key join, or between results of one input record that took different ways.
- A global table is complete before any other input is written, and has each key in one partition.
- Results that wait for time need a watermark, since stream time is each partition's own. The input ends
  with records that move the watermark past everything, and are then filtered out.
- Nothing depends on how soon a watermark arrives: a timeout is later than all input, and `dropDuplicates`
  under a watermark has `within`.
- A regrouped table's empty groups are filtered out. A group that a row only passed through gets a row if a
  commit happened to fall in that time.
- A table whose time is in its values does not become a stream, since a tombstone there takes its time from
  the other records of its partition.
- The wall clock moves no further during a pause than event time does, so idleness makes no record late.
"""

import random
from dataclasses import dataclass, replace
from enum import IntEnum

from tests.differential.cases import Case, Topic, parents
from tests.differential.inputs import DISORDER, MOST_PARTITIONS, ending, random_bursts


class Ties(IntEnum):
    """Where the results of one input record are, which all have its time."""

    NONE = 0
    IN_ONE_TASK = 1
    IN_ORDER_BY_KEY = 2
    IN_ANY_ORDER = 3

    def moved(self):
        return self and Ties(min(self + 1, Ties.IN_ANY_ORDER))


@dataclass(frozen=True)
class Flow:
    """What is known of a step's results. Each value is null or an object with a number `n`."""

    name: str
    shape: str
    origins: frozenset[str]
    """The topics whose records set it off."""
    watermarks: frozenset[bool]
    """Whether each of those has a watermark."""
    in_order: bool = True
    timely: bool = True
    """No record is further behind the input than the grace."""
    ties: Ties = Ties.NONE
    dated: bool = True
    """Whether tombstones too have an event time."""

    @property
    def ordered(self):
        return self.in_order and self.ties < Ties.IN_ANY_ORDER

    @property
    def watermarked(self):
        return self.watermarks == {True}

    def can_look_up(self, table):
        """Of equal times the table's comes first, so a stream may look up what its own records update."""
        return self.ordered and table.ordered

    def tied(self, ties):
        return replace(self, ties=max(self.ties, ties))

    def rekeyed(self):
        return replace(self, ties=self.ties.moved())

    def emitted_by_time(self):
        return replace(self, shape="stream", in_order=False, timely=False, ties=Ties.IN_ANY_ORDER)

    def meeting(self, other):
        return replace(
            self,
            origins=self.origins | other.origins,
            watermarks=self.watermarks | other.watermarks,
            in_order=self.in_order and other.in_order,
            timely=self.timely and other.timely,
            dated=self.dated and other.dated,
            ties=Ties.IN_ANY_ORDER if self.origins & other.origins else max(self.ties, other.ties),
        )


def random_case(seed):
    return _Builder(seed).case()


class _Builder:
    """Each verb's method adds steps below a flow and returns their flow, or None if it does not fit."""

    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.family = self.pick(("number", "number", "pair"))
        self.disordered = self.chance(0.2)
        self.watermarked = self.chance(0.55)
        self.idles = self.chance(0.4)
        self.is_tidy = self.chance(0.35)
        """Whether all topics are written alike, so that none needs a repartition."""
        self.partitions = self.random.randint(2, MOST_PARTITIONS)
        self.steps, self.flows, self.topics, self.shapes = [], [], {}, {}

    def case(self):
        verbs = {
            "stream": [
                *(self.reshape, self.rekey, self.rekey, self.fan_out, self.repartition, self.merge),
                *(self.join_streams, self.join_streams, self.look_up, self.look_up, self.look_up),
                *(self.look_up_globally, self.aggregate, self.aggregate, self.window, self.window),
                *(self.window, self.deduplicate, self.group_state, self.to_table),
            ],
            "table": [
                *(self.reshape, self.regroup, self.join_tables, self.join_by_foreign_key),
                *(self.to_stream, self.to_stream, self.be_looked_up),
            ],
        }
        flow = self.source(self.pick(("stream", "stream", "stream", "table")))
        for _ in range(self.random.randint(2, 7)):
            above = flow if self.chance(0.85) else self.pick(self.flows)
            while not (flow := self.pick(verbs[above.shape])(above)):
                pass
            self.flows.append(flow)
        read = {parent for step in self.steps for parent in parents(step)}
        written = [name for name in self.shapes if name not in read or self.chance(0.1)]
        bursts = random_bursts(self.random, self.topics, self.family, self.disordered)
        timed = [name for name, topic in self.topics.items() if topic.verb == "stream" and self.watermarked]
        return Case(
            self.seed, self.steps, self.shapes, written, self.topics, bursts, ending(timed, self.idles)
        )

    def chance(self, probability):
        return self.random.random() < probability

    def next_name(self):
        return f"p{self.seed}-{len(self.steps)}"

    def add(self, flow, verb, options, *, stored=False, comparable=True):
        name = self.next_name()
        options = {**options, "store": name} if stored else options
        self.steps.append({"name": name, "from": flow.name, verb: options})
        if comparable:
            self.shapes[name] = flow.shape
        return replace(flow, name=name)

    def new_key(self):
        return f"{self.family}(value.n, {len(self.steps)})"

    def source(self, verb):
        name = self.next_name()
        serde = self.pick(("string", "json", "long") if self.family == "number" else ("string", "json"))
        partitioner = self.pick(("murmur2", "crc32", "crc32" if verb == "globalTable" else "random"))
        topic = Topic(verb, serde, partitioner, self.random.randint(1, MOST_PARTITIONS))
        self.topics[name] = Topic(verb, "string", "murmur2", self.partitions) if self.is_tidy else topic
        options = {"topic": name, "key": self.topics[name].key_serde}
        watermarked = verb == "stream" and self.watermarked
        if verb != "stream":
            options["store"] = name
        if verb == "table" and self.chance(0.2):
            options["timestamp"] = "value.t"
        if watermarked:
            delay = DISORDER if self.disordered else self.pick((0, DISORDER))
            options["watermark"] = {"delay": f"{delay}ms"} | ({"idleAfter": "1s"} if self.idles else {})
        self.steps.append({"name": name, verb: options})
        in_order = not (self.disordered and verb == "stream")
        flow = Flow(
            name,
            verb,
            frozenset([name]),
            frozenset([watermarked]),
            in_order,
            dated="timestamp" not in options,
        )
        if watermarked:
            flow = self.add(flow, "filter", "value.n != -1")
        if verb != "globalTable":
            self.flows.append(flow)
        return flow

    def other(self, shape, fits=lambda flow: True):
        """An earlier flow, or that of a new source."""
        earlier = [flow for flow in self.flows if flow.shape == shape and fits(flow)]
        if earlier and self.chance(0.6):
            return self.pick(earlier)
        flow = self.source(shape)
        return self.rekey(flow) if shape == "stream" and self.chance(0.4) else flow

    def reshape(self, flow):
        if self.chance(0.5):
            return self.add(flow, "filter", f"mix(value.n, {len(self.steps)}) % 4 > 0")
        return self.add(flow, "mapValues", '{"n": mix(value.n)}')

    def rekey(self, flow):
        return self.add(flow.rekeyed(), "selectKey", self.new_key())

    def fan_out(self, flow):
        values = '[{"n": mix(value.n, copy)} for copy in range(mix(value.n) % 3)]'
        return self.add(flow.tied(Ties.IN_ONE_TASK), "flatMapValues", values)

    def repartition(self, flow):
        return self.add(flow.rekeyed(), "repartition", self.pick(({}, {"partitions": self.partitions})))

    def merge(self, flow):
        other = self.other("stream", lambda other: other.name != flow.name)
        return self.add(flow.meeting(other), "merge", [other.name])

    def join(self, flow, other, types, stored=False, **options):
        options = {"with": other.name, "type": self.pick(types), **options}
        return self.add(flow, "join", {**options, "value": '{"n": mix(left.n, right.n)}'}, stored=stored)

    def grace(self, flow):
        """Options under which no record is late."""
        if flow.watermarked:
            return self.pick(({}, {}, {"grace": "1s"}))
        if flow.timely and (True in flow.watermarks or self.chance(0.7)):
            return {"grace": f"{DISORDER if self.disordered else self.pick((0, DISORDER))}ms"}
        return None if True in flow.watermarks else {}

    def join_streams(self, flow):
        other = self.other("stream", lambda other: other.name != flow.name)
        both = flow.meeting(other).tied(Ties.IN_ONE_TASK)
        if (grace := self.grace(both)) is None:
            return None
        span = {"before": self.pick(("0s", "1s", "5s")), "after": self.pick(("1s", "5s")), **grace}
        if both.watermarked and self.chance(0.6):
            return self.join(both.emitted_by_time(), other, ("left", "outer"), stored=True, **span)
        return self.join(both, other, ("inner",), stored=True, **span)

    def look_up(self, flow):
        if not flow.ordered:
            return None
        flow = self.rekey(flow) if self.chance(0.4) else flow
        table = self.other("table", lambda table: flow.can_look_up(table))
        return self.join(flow, table, ("inner", "left", "left"))

    def be_looked_up(self, table):
        if not table.ordered or self.disordered:
            return None
        flow = self.other("stream", lambda flow: flow.can_look_up(table))
        return self.join(flow, table, ("inner", "left", "left"))

    def look_up_globally(self, flow):
        by = self.pick(({}, {"foreignKey": self.new_key()}))
        return self.join(flow, self.source("globalTable"), ("inner", "left"), **by)

    def join_tables(self, flow):
        other = self.other("table", lambda other: other.name != flow.name)
        return self.join(flow.meeting(other), other, ("inner", "left", "outer"), stored=True)

    def join_by_foreign_key(self, flow):
        other = self.other("table")
        both = replace(flow.meeting(other), in_order=False, timely=False)
        return self.join(both, other, ("inner", "left"), stored=True, foreignKey=self.new_key())

    def group(self, flow):
        if self.chance(0.5):
            return self.add(flow, "groupBy", "key", comparable=False)
        return self.add(flow.rekeyed(), "groupBy", self.new_key(), comparable=False)

    def fold(self, flow, result, merges=False, **options):
        """`result` is what is known of the folded flow, but for its name."""
        fields = {"size": "count()", "total": "sum(value.n)", "most": "max(value.n)"}
        folds = [("count", {}), ("aggregate", {"fields": fields})]
        if flow.ties == Ties.NONE:
            folds.append(("aggregate", {"fields": {"oldest": "first(value.n)", "newest": "last(value.n)"}}))
        if flow.ordered:
            merge = {"merge": "mix(acc, other)"} if merges else {}
            folds.append(("reduce", {"add": '{"n": mix(acc.n, value.n)}'}))
            folds.append(("aggregate", {"init": 0, "add": "mix(acc, value.n)", **merge}))
        verb, fold = self.pick(folds)
        folded = self.add(replace(result, name=flow.name), verb, fold | options, stored=True)
        return self.add(folded, "mapValues", '{"n": mix(value)}')

    def aggregate(self, flow):
        flow = self.group(flow)
        return self.fold(flow, replace(flow, shape="table"))

    def window(self, flow):
        if (grace := self.grace(flow)) is None:
            return None
        flow = self.group(flow)
        windows = [
            {"type": "tumbling", "size": "5s", **grace},
            {"type": "hopping", "size": "6s", "advance": "2s", **grace},
            {"type": "sliding", "size": "3s", **grace},
            {"type": "session", "gap": "2s", **grace},
        ]
        window = self.pick(
            windows + [{"type": "count", "size": 3, "advance": self.pick((1, 3))}] * flow.ordered
        )
        flow = self.add(flow, "window", window, comparable=False)
        merges = window["type"] == "session"
        if window["type"] == "count" and self.chance(0.5):
            results = self.fold(flow, flow, outputMode="append")
        elif window["type"] != "count" and flow.watermarked and self.chance(0.7):
            results = self.fold(flow, flow.emitted_by_time(), merges, outputMode="append")
        else:
            table = self.fold(flow, replace(flow, shape="table").tied(Ties.IN_ONE_TASK), merges)
            if not (table.ordered and self.chance(0.5)):
                return self.pick(self.flows)
            results = self.to_stream(table)
        return self.add(results, "selectKey", "key")

    def regroup(self, flow):
        flow = self.add(
            flow.rekeyed().tied(Ties.IN_ORDER_BY_KEY), "groupBy", self.new_key(), comparable=False
        )
        folds = [
            ("count", {}),
            ("aggregate", {"fields": {"size": "count()", "total": "sum(value.n)"}}),
            ("aggregate", {"init": 0, "add": "acc + value.n", "subtract": "acc - value.n"}),
        ]
        verb, fold = self.pick(folds)
        table = self.add(flow, verb, fold, stored=True, comparable=False)
        table = self.add(table, "filter", 'value["size"] > 0' if "fields" in fold else "value != 0")
        return self.add(table, "mapValues", '{"n": mix(value)}')

    def to_stream(self, flow):
        if not (flow.ordered and flow.dated):
            return None
        # Written as they are, a table's updates may be thinned out. Filtered, each one counts.
        updates = self.add(replace(flow, shape="stream"), "toStream", {}, comparable=False)
        return self.add(updates, "filter", "value is not None")

    def to_table(self, flow):
        return self.add(replace(flow, shape="table"), "toTable", {}, stored=True) if flow.ordered else None

    def deduplicate(self, flow):
        by = self.pick(({}, {"by": self.new_key()}))
        if not (moved := flow.rekeyed() if by else flow).ordered:
            return None
        within = {"within": "4s"} if True in flow.watermarks or self.chance(0.7) else {}
        return self.add(moved.rekeyed() if by else moved, "dropDuplicates", by | within, stored=True)

    def group_state(self, flow):
        if flow.watermarked and flow.timely and self.chance(0.3):
            options = {"function": "total_at_the_end", "timeout": "eventTime"}
            return self.add(self.group(flow).emitted_by_time(), "mapGroupsWithState", options, stored=True)
        if not flow.rekeyed().ordered:
            return None
        return self.add(self.group(flow), "mapGroupsWithState", {"function": "chain"}, stored=True)
