"""What a spec asks to be resized, what the lineage makes of it, and the parts of a switch."""

import msgspec
import pytest

from headrace._compile.evolution.lineage import Entry, Keys, Lineage, add_up, decode_record
from headrace._compile.evolution.resizes import Home, Resizes, Step
from headrace._compile.evolution.signing import signatures
from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.layout import fitted, lay_out
from headrace._engine.metadata import write_metadata
from headrace._errors import TopicMismatchError
from headrace._kafka.resizing.gate import Gate
from headrace._kafka.resizing.marks import inherited_notes
from headrace._kafka.resizing.wish import wish_of
from headrace._serdes.records import Position, RecordCopy
from headrace.model.report import PartitionChange
from tests.unit.test_compatibility import COUNT, SOURCE, plan, refusals

BY_KEY, BY_USER = "groupBy: key", "groupBy: value.user"
TABLE = "{table: {topic: r, store: r}, name: r}"


def to(count):
    return f"repartition: {{partitions: {count}}}"


def changes(old, new):
    """What the second list of steps asks for, once the first has run on inputs of 4 partitions."""
    existing = {"in": 4, "r": 4}
    for steps in (old, new):
        placed = fitted(plan(steps), existing)
        layout = lay_out(placed, existing)
        existing |= layout.partitions
    return {each.name: (each.before, each.after) for each in wish_of(placed, layout).changes}


@pytest.mark.parametrize(
    ("above", "below", "moved"),
    [
        ([SOURCE], [BY_KEY, COUNT], {"to-s", "s"}),
        ([SOURCE], ["to: {topic: out}"], {"to-out"}),
        ([SOURCE], [BY_USER, COUNT], {"to-s", "s"}),
        ([SOURCE], ["dropDuplicates: {by: value.id, store: s}"], {"to-s", "s"}),
        ([TABLE, SOURCE], ["join: {with: r, value: left}", "to: {topic: out}"], {"to-out", "r-by-key", "r"}),
        ([SOURCE], [BY_KEY, COUNT, "sink: {store: x, files: {path: /tmp/x}}"], {"to-s", "s"}),
    ],
)
def test_all_that_must_have_the_same_count_moves_together(above, below, moved):
    assert changes([*above, to(4), *below], [*above, to(4), *below]) == {}
    assert changes([*above, to(4), *below], [*above, to(6), *below]) == dict.fromkeys(moved, (4, 6))


def test_a_new_step_first_runs_at_the_count_of_its_store():
    assert changes([SOURCE, BY_KEY, COUNT], [SOURCE, to(6), BY_KEY, COUNT]) == {"to-s": (4, 6), "s": (4, 6)}


def test_a_step_that_no_longer_names_a_count_keeps_the_one_it_has():
    assert changes([SOURCE, to(6), BY_KEY, COUNT], [SOURCE, "repartition: {}", BY_KEY, COUNT]) == {}


def test_joined_steps_must_ask_for_the_same_count():
    join = "join: {with: r, store: s, before: 1s, after: 1s, value: left}"
    old, new = (["stream: {topic: r}", f"{{{to(4)}, name: r}}", SOURCE, to(count), join] for count in (4, 6))
    with pytest.raises(TopicMismatchError, match="one asks for 4 partitions and the other for 6"):
        changes(old, new)


def test_a_step_may_take_over_the_topic_of_a_group_by():
    old = [SOURCE, BY_USER, COUNT]
    unnamed, named = (
        [SOURCE, "selectKey: value.user", it, BY_KEY, COUNT] for it in (to(6), f"{{{to(6)}, name: s}}")
    )
    (refusal,) = refusals(plan(old), plan(unnamed))
    assert refusal.endswith("give that `name: s`")
    assert refusals(plan(old), plan(named)) == []
    assert changes(old, named) == {"s": (4, 6)}


def entry(steps, discarded=()):
    made = plan(steps)
    found = signatures(made)
    homes = [Home(made.internal_topic(each.key), "id", 4) for each in found]
    return Entry.of(found, homes, discarded, Keys.of(made)).with_steps_of(made)


def kept(steps, *entries, discarded=()):
    made = plan(steps)
    return made.keeping(Lineage(entries, {"id"}).kept_steps(made, signatures(made), discarded))


@pytest.mark.parametrize("place", [1, 2, 3])
def test_a_topology_that_runs_again_keeps_a_step_just_where_it_was_put(place):
    old = [SOURCE, "filter: value", "mapValues: value", BY_KEY, COUNT]
    new = [*old[:place], "repartition: {}", *old[place:]]

    def shape(made):
        return [(type(node), len(getattr(node, "transforms", ()))) for node in made.graph], signatures(made)

    assert shape(kept(old, entry(old), entry(new))) == shape(plan(new))


def test_a_step_is_kept_only_until_it_is_discarded():
    old, new = [SOURCE, BY_KEY, COUNT], [SOURCE, to(6), BY_KEY, COUNT]
    assert kept(old, entry(old), entry(new)).graph.of_type(Repartition)
    assert not kept(old, entry(old), entry(new), discarded=["to-s"]).graph.of_type(Repartition)
    assert not kept(old, entry(old), entry(new), entry(old, ["to-s"])).graph.of_type(Repartition)
    assert not kept(old, entry(new)).graph.of_type(Repartition)


def test_the_lineage_follows_a_switch_and_no_step_that_is_stale():
    steps = [SOURCE, to(4), BY_KEY, COUNT]
    records = [entry(steps), Step(1, "copying", changes=(PartitionChange("store", "s", 4, 6),))]
    records += [Step(n, stage) for n, stage in enumerate(("following", "stopping", "draining", "vetting"), 2)]
    records += [
        Step(5, "calledOff"),
        Step(6, "switched", homes=(Home("new", "id", 6),)),
        Step(6, "calledOff"),
    ]
    # A thread that had yet to hear of the switch.
    records.append(entry(steps))
    entries, resizes = add_up([decode_record(msgspec.json.encode(each), "slots") for each in records])
    made = plan(steps)
    placed = made.placed(Lineage(entries, {"id"}, resizes).placement(made))
    assert (resizes.stage, placed.placement.counts) == ("switched", {"s": 6})
    assert placed.changelog_topic("s") == f"{made.changelog_topic('s')}-1"
    assert Resizes().after(Step(1, "switched")) == Resizes()


def test_a_new_partition_starts_at_the_latest_time_of_those_that_had_its_keys():
    old = [Position(9, write_metadata({"t": time})) for time in (10, 40, 30, 20)]
    assert [each["t"] for each in inherited_notes(old, 8)] == [10, 40, 30, 20] * 2
    assert [each["t"] for each in inherited_notes(old, 6)] == [30, 40] * 3
    assert [each["t"] for each in inherited_notes(old, 3)] == [40] * 3


def test_a_gate_gives_each_record_once_and_the_end_only_after_the_last():
    records = [RecordCopy("in", 0, offset, None, None, (1, 0), None) for offset in (3, 4, 7)]
    gate = Gate()
    assert gate.let_through(records, 9, limit=0) == ([], None)
    assert gate.let_through([], None, limit=6) == (records[:2], 6)
    assert gate.fetched_to == 8
    assert gate.let_through([], None, limit=None) == (records[2:], 9)
    assert not gate
