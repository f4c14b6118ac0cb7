import msgspec
import pytest
import yaml

from headrace._compile.evolution.lineage import Entry, Home, Lineage
from headrace._compile.evolution.signing import signatures
from headrace._compile.yaml.check import check_app
from headrace._errors import StateUnreadableError
from headrace.model.manifest import parse_app, read_manifest
from headrace.model.signatures import in_brief, misreadings, strandings
from tests.samples import EXAMPLES, manifest

SOURCE = "stream: {topic: in}"
COUNT = "count: {store: s}"
TABLES = ["{table: {topic: r, store: r}, name: r}", "table: {topic: l, store: l}"]
STREAMS = ["{stream: {topic: r}, name: r}", SOURCE]


def plan(steps, **spec):
    return check_app(parse_app(manifest([yaml.safe_load(step) for step in steps], **spec)))


def refusals(old_plan, new_plan, discarded=()):
    old, new = signatures(old_plan), signatures(new_plan)
    return [*misreadings({each.key: each for each in old}, new), *strandings(old, new, discarded)]


def grouped(*steps):
    return [SOURCE, "groupBy: value.user", *steps]


def windowed(options, step=COUNT):
    return grouped(f"window: {{{options}}}", step)


def fields(text):
    return grouped(f"aggregate: {{store: s, fields: {{{text}}}}}")


def join(sides, options=""):
    return [*sides, f"join: {{with: r, store: s, value: left, {options}}}"]


def group_state(timeout):
    source = "stream: {topic: in, watermark: {delay: 1s}}"
    return [source, "groupBy: key", f"mapGroupsWithState: {{store: s, function: print, timeout: {timeout}}}"]


def process(store):
    return [SOURCE, f"process: {{processor: print, stores: [{store}]}}"]


MINUTES = "type: tumbling, size: 1m"
HARMLESS = {
    "a filter above": (grouped(COUNT), [SOURCE, "filter: value", "groupBy: value.user", COUNT]),
    "a sink below": (grouped(COUNT), grouped(COUNT, "to: {topic: out}")),
    "another store": (grouped(COUNT), grouped(COUNT, "toStream: {}", "groupBy: value", "count: {store: t}")),
    "another input": (grouped(COUNT), ["stream: {topics: [in, more]}", "groupBy: value.user", COUNT]),
    "a serde before a repartition": (grouped(COUNT), ["stream: {topic: in, key: int}", *grouped(COUNT)[1:]]),
    "grace": (windowed(MINUTES), windowed(f"{MINUTES}, grace: 1h")),
    "the same window in other words": (windowed(MINUTES), windowed("type: hopping, size: 60s, advance: 1m")),
    "final results": (
        windowed(f"{MINUTES}, grace: 0s"),
        windowed(f"{MINUTES}, grace: 0s", "count: {store: s, outputMode: append}"),
    ),
    "an added field": (fields("a: sum(value)"), fields("b: avg(value), a: sum(value.x)")),
    "a removed field": (fields("a: sum(value), b: avg(value)"), fields("a: sum(value)")),
    "a join's span": (join(STREAMS, "before: 1m"), join(STREAMS, "before: 5m, grace: 1m")),
    "a first timeout": (group_state("none"), group_state("eventTime")),
    "retention": (process("{name: s, type: window}"), process("{name: s, type: window, retention: 1h}")),
    "a removed global table": (["globalTable: {topic: g, store: g}", SOURCE], [SOURCE]),
    "a repartition that keeps a store's width": (
        [SOURCE, "groupBy: key", COUNT],
        [SOURCE, "repartition: {partitions: 3}", "groupBy: key", COUNT],
    ),
}
MISREAD = {
    "window: none": (grouped(COUNT), windowed(MINUTES)),
    "size: 1m": (windowed(MINUTES), windowed("type: tumbling, size: 5m")),
    "window: tumbling": (windowed(MINUTES), windowed("type: sliding, size: 1m")),
    "advance: 10s": tuple(windowed(f"type: hopping, size: 1m, advance: {by}") for by in ("10s", "20s")),
    "gap: 1m": tuple(windowed(f"type: session, gap: {gap}") for gap in ("1m", "2m")),
    "records: 10": tuple(windowed(f"type: count, size: {size}") for size in (10, 20)),
    "fold: count": (grouped(COUNT), fields("a: count()")),
    "field a: sum": (fields("a: sum(value)"), fields("a: avg(value)")),
    "step: aggregation": ([SOURCE, "groupBy: key", COUNT], [SOURCE, "toTable: {store: s}"]),
    "input: table": tuple([TABLES[1], *to, "groupBy: key", COUNT] for to in ([], ["toStream: {}"])),
    "joinType: inner": (join(TABLES), join(TABLES, "type: left")),
    "step: tableJoin": (join(TABLES), join(TABLES, "foreignKey: value.r")),
    "timeout: eventTime": (group_state("eventTime"), group_state("processingTime")),
    "storeType: keyValue": (process("s"), process("{name: s, type: session}")),
    "keySerde: string": tuple(
        [f"stream: {{topic: in, key: {key}}}", "groupBy: key", COUNT] for key in ("string", "long")
    ),
    "valueSerde: json": tuple([f"table: {{topic: t, store: s, value: {v}}}"] for v in ("json", "string")),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_a_change_that_reads_state_as_before_passes(change):
    assert refusals(*map(plan, HARMLESS[change])) == []


@pytest.mark.parametrize("was", MISREAD)
def test_a_change_that_would_misread_a_store_names_it_and_cannot_be_waved_through(was):
    (refusal,) = refusals(*map(plan, MISREAD[was]), discarded=["s"])
    assert refusal.startswith(f"the store 's' was written with {was}, and would be misread")
    assert "a new name" in refusal


def test_a_serde_that_moves_keys_to_other_partitions_is_refused():
    (refusal,) = refusals(plan(grouped(COUNT)), plan(grouped(COUNT), defaultSerdes={"key": "json"}))
    assert "keySerde: json" in refusal


def test_a_repartition_topic_may_change_its_width():
    old, new = (plan([SOURCE, f"{{repartition: {{partitions: {count}}}, name: p}}"]) for count in (2, 3))
    assert refusals(old, new) == []


@pytest.mark.parametrize(
    "steps",
    [
        grouped(COUNT),
        grouped("count: {store: s, outputMode: complete}"),
        join(TABLES, "foreignKey: value.r"),
        join([*STREAMS, "selectKey: value"], "before: 1m"),
    ],
)
def test_a_renamed_store_is_refused_until_its_one_name_is_discarded(steps):
    old, new = plan(steps), plan([step.replace("store: s", "store: fresh") for step in steps])
    (refusal,) = refusals(old, new)
    assert refusal.startswith("the store 's' is no longer in the topology")
    assert "add 's' to spec.discardStores" in refusal
    assert refusals(old, new, ["s"]) == []


def test_a_removed_repartition_topic_is_refused():
    old, new = plan(grouped(COUNT)), plan([SOURCE, "groupBy: key", COUNT])
    (refusal,) = refusals(old, new)
    assert "the repartition topic 's'" in refusal
    assert refusals(old, new, ["s"]) == []


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/streamapp.yaml")), ids=lambda path: path.parent.name)
def test_every_example_can_follow_itself(path):
    if example := check_app(read_manifest(path)):
        assert signatures(example)
        assert refusals(example, check_app(read_manifest(path))) == []


def test_many_refusals_make_a_short_message():
    assert in_brief(list("abcdefg")) == "a; b; c; d; e; and 2 more"


def entry(steps, discarded=(), topic_id="id", partitions=1):
    found = signatures(plan(steps))
    return Entry.of(found, [Home(each.name, topic_id, partitions) for each in found], discarded)


def refused_after(*entries):
    return Lineage(entries[:-1], {"id"}).refusals(entries[-1])


ONE, TWO = grouped(COUNT), grouped(COUNT, "toStream: {}", "groupBy: value", "count: {store: t}")


def test_an_entry_is_stored_as_it_always_was():
    stored = (
        b'{"version":1,"signatures":[{"kind":"store","name":"s","owner":"s","traits":{"step":"aggregation",'
        b'"window":"tumbling","size":60000,"advance":60000,"input":"stream","fold":"count","keys":"plain",'
        b'"keySerde":"string"}}],"homes":[{"topic":"s","topicId":"id","partitions":1}],"discarded":["old"]}'
    )
    made = entry([SOURCE, "groupBy: key", f"window: {{{MINUTES}}}", COUNT], ["old"])
    assert msgspec.json.encode(made) == stored
    assert Entry.decode(stored, "slots") == made
    for unknown in (stored.replace(b'"version":1', b'"version":2'), b"\xff", b""):
        with pytest.raises(StateUnreadableError, match="the topic slots"):
            Entry.decode(unknown, "slots")


def test_a_revert_may_drop_a_store_that_a_new_topology_may_not():
    assert refused_after(entry(ONE), entry(TWO), entry(ONE)) == []
    assert "'t'" in refused_after(entry(TWO), entry(ONE))[0]


def test_what_a_revert_or_a_discard_left_behind_is_not_asked_about_again():
    other = grouped(COUNT, "toStream: {}", "groupBy: value", "count: {store: u}")
    assert refused_after(entry(ONE), entry(TWO), entry(ONE), entry(other)) == []
    assert refused_after(entry(TWO), entry(ONE, ["t"]), entry(other)) == []


def test_of_two_that_race_the_first_in_the_log_wins():
    first, second = entry(windowed(MINUTES)), entry(ONE)
    assert refused_after(first, second, first) == []
    assert refused_after(first, second, second)


def test_a_field_or_a_store_that_comes_back_must_be_what_it_was():
    with_sum, without, with_avg = (entry(fields(f"z: count(), {f}")) for f in ("a: sum(1)", "", "a: avg(1)"))
    assert "field a: sum" in refused_after(with_sum, without, with_avg)[0]
    assert refused_after(entry(ONE), entry([SOURCE], ["s"]), entry(windowed(MINUTES)))


def test_state_whose_topic_was_deleted_binds_nobody():
    assert refused_after(entry(TWO, topic_id="deleted"), entry(windowed(MINUTES))) == []


def test_an_envelope_cannot_be_added_above_a_store_that_takes_its_keys():
    wrapped, by_key = "stream: {topic: in, envelope: debezium}", ["groupBy: key", COUNT]
    (refusal,) = refusals(plan([SOURCE, *by_key]), plan([wrapped, *by_key]))
    assert "envelope: none, and would be misread with envelope: debezium" in refusal
    assert refusals(plan([wrapped, *by_key]), plan([SOURCE, *by_key]))
    assert refusals(plan(grouped(COUNT)), plan([wrapped, *grouped(COUNT)[1:]])) == []


GROUPED_TABLE = ["table: {topic: in, store: t}", "groupBy: value.group"]


def test_a_tables_aggregate_cannot_begin_later_than_its_table():
    def counted(table, store):
        return plan(
            [f"table: {{topic: in, store: {table}}}", "groupBy: value.g", f"count: {{store: {store}}}"]
        )

    for old in (plan(GROUPED_TABLE[:1]), counted("t", "was")):
        (refusal,) = refusals(old, counted("t", "s"), ["was"])
        assert "take out rows that the table 't' had" in refusal
    assert "grouped table: t" in refusals(counted("t", "s"), counted("new", "s"), ["t"])[0]
    assert refusals(counted("t", "was"), counted("new", "s"), ["t", "was"]) == []


def test_an_upgrade_may_not_change_the_rows_that_top_n_has_to_find_again():
    top, upgraded = (
        "topN: {store: s, by: value.n, limit: 2}",
        "table: {topic: in, store: t, version: 2, upgrade: value}",
    )
    old = plan([*GROUPED_TABLE, top])
    (refusal,) = refusals(old, plan([upgraded, GROUPED_TABLE[1], top]))
    assert "their earlier shape in a mapValues" in refusal
    assert refusals(old, plan([upgraded, "mapValues: value.old", GROUPED_TABLE[1], top])) == []
