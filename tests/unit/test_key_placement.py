"""What a plan adds by itself so that keys meet, and what an app's past lets it add."""

import msgspec
import pytest
from confluent_kafka import consistent

from headrace._compile.evolution.lineage import Entry, Home, Keys, Lineage
from headrace._compile.evolution.signing import added_signatures, signatures
from headrace._compile.graph.nodes import Repartition
from headrace._compile.graph.parts import looping_repartitions
from headrace._compile.plan.layout import fitted, lay_out
from headrace._compile.plan.placement import Placement
from headrace._compile.yaml.check import check_app
from headrace._errors import TopicMismatchError
from headrace.model.manifest import parse_app
from tests.samples import manifest
from tests.unit.embedded import driver_for, rows

STAFF = "- {name: staff, table: {topic: staff, store: staff}}\n"
ONE_JOIN = f"""{STAFF}
- stream: {{topic: in}}
- selectKey: value
- join: {{with: staff, value: right}}
"""
TWO_JOINS = f"""{ONE_JOIN}
- selectKey: value
- join: {{with: staff, value: right}}
- to: {{topic: out}}
"""
AS_IT_IS = f"{STAFF}- stream: {{topic: in}}\n- join: {{with: staff, value: right}}\n- to: {{topic: out}}"


def plan_of(steps):
    return check_app(parse_app(manifest(steps)))


def added(plan):
    return [(each.kind, each.name) for each in added_signatures(plan)]


def entry_of(plan, released=False):
    stored = signatures(plan)
    return Entry.of(stored, [Home("topic", "id", 3)] * len(stored), [], None if released else Keys.of(plan))


def after(entries, plan):
    return plan.placed(Lineage(entries, {"id"}).placement(plan))


@pytest.mark.parametrize("shuffle", [None, 1, 2])
def test_a_source_moves_at_its_first_stray_and_its_counts_go_on(shuffle):
    steps = """
    - stream: {topic: in}
    - filter: key != 'noise'
    - groupBy: key
    - count: {store: s}
    - to: {topic: out}
    """
    keys = [f"key{number}" for number in range(12)]
    with driver_for(steps, partitions=3, shuffle=shuffle) as driver:
        driver.pipe_all("in", [(key, 1) for key in keys])
        for partition in range(3):
            for key in [*keys, "noise", None]:
                driver.pipe("in", key, 1, partition=partition)
            driver.crash(lose_state=True)
        assert driver.read_table("out") == driver.store("s") == dict.fromkeys(keys, 4)


@pytest.mark.parametrize("shuffle", [None, 1, 2])
def test_rows_that_crc32_placed_are_found_by_the_strays_that_come_later(shuffle):
    steps = "[stream: {topic: in}, groupBy: key, count: {store: s}, to: {topic: out}]"
    keys = [f"key{number}" for number in range(12)]
    with driver_for(steps, partitions=3, shuffle=shuffle) as driver:
        for key in keys:
            driver.pipe("in", key, 1, partition=consistent(key.encode(), 3))
        driver.crash(lose_state=True)
        driver.pipe_all("in", [(key, 1) for key in keys])
        assert driver.read_table("out") == driver.store("s") == dict.fromkeys(keys, 2)


def following(partitioner, plan):
    (group,) = plan.key_groups
    return plan.following(partitioner, group)


def test_the_first_choice_of_a_partitioner_holds_even_for_a_move_that_raced_with_it():
    plan = plan_of(AS_IT_IS)
    chosen, moved = following("crc32", plan), plan.placed(Placement(moved=frozenset({"in"})))
    assert after([entry_of(plan)], plan).placement.partitioners == {}
    for entries, partitioner in [((chosen, moved), "crc32"), ((moved, chosen), "murmur2")]:
        placement = after([entry_of(each) for each in (plan, *entries)], plan).placement
        assert (placement.partitioners, placement.moved) == ({"staff": partitioner}, {"in"})


def test_an_edit_that_joins_stores_of_unlike_partitioners_is_refused():
    tables = STAFF + "- {name: pay, table: {topic: pay, store: pay}}\n"
    apart = plan_of(tables).placed(Placement(partitioners={"staff": "crc32", "pay": "murmur2"}))
    joined = after([entry_of(apart)], plan_of(tables + "- join: {with: staff, store: both, value: right}"))
    with pytest.raises(TopicMismatchError, match=r"'staff' and 'pay'.*crc32.*murmur2.*discardStores"):
        fitted(joined, {"staff": 3, "pay": 3})


def test_only_the_branch_that_keeps_state_is_repartitioned_and_after_its_filters():
    plan = plan_of("""
    - {name: in, stream: {topic: in}}
    - to: {topic: copy}
    - {from: in, filter: value > 1}
    - toTable: {store: s}
    """).placed(Placement(moved=frozenset({"in"})))
    (moved,) = plan.graph.of_type(Repartition)
    assert plan.repartition_topic(moved) == "default.app-in-by-key-repartition"
    assert [node.step for node in plan.graph.parents(moved)] == ["step 3 (filter)"]
    assert [node.step for node in plan.graph.children(moved)] == ["step 4 (toTable)"]


def test_a_move_makes_no_loop_where_branches_meet_again():
    plan = plan_of("""
    - {name: in, stream: {topic: in}}
    - toTable: {store: s}
    - {name: updates, toStream: {}}
    - {from: in, merge: [updates]}
    - to: {topic: out}
    """).placed(Placement(moved=frozenset({"in"})))
    assert added(plan) == [("repartition", "in-by-key")]
    assert not looping_repartitions(plan.graph)


@pytest.mark.parametrize(
    ("existing", "moved", "count"),
    [
        ({"staff": 3, "in": 3}, set(), 3),
        ({"staff": 3, "in": 8}, {"in"}, 3),
        ({"staff": 6, "in": 3, "default.app-staff-changelog": 3}, {"staff"}, 3),
        ({"staff": 6, "in": 4, "default.app-staff-changelog": 3}, {"staff", "in"}, 3),
    ],
)
def test_joined_sources_take_the_partition_count_of_their_state_or_else_of_the_table(existing, moved, count):
    plan = fitted(plan_of(AS_IT_IS), existing)
    assert plan.placement.moved == moved
    assert lay_out(plan, existing).partitions["default.app-staff-changelog"] == count


def test_keys_of_different_serdes_meet():
    with driver_for(AS_IT_IS.replace("store: staff", "store: staff, key: long"), partitions=4) as driver:
        driver.pipe_all("staff", [(number, number) for number in range(20)])
        driver.pipe_all("in", [(key, 0) for key in [*map(str, range(20)), "007", "x"]])
        assert driver.read_table("out") == {str(number): number for number in range(20)}


LOOPS = {
    "two joins on a table": (TWO_JOINS, [("repartition", "staff-copy"), ("store", "staff-copy")]),
    "a table of its own stream": (
        """
        - {name: in, stream: {topic: in}}
        - groupBy: value
        - {name: counts, count: {store: counts}}
        - {from: in, join: {with: counts}}
        """,
        [("repartition", "counts-lookups")],
    ),
    "a foreign-key join's table": (
        f"""{STAFF}
- {{name: chiefs, join: {{with: staff, foreignKey: value, store: chiefs}}}}
- stream: {{topic: in}}
- join: {{with: chiefs}}
""",
        [("repartition", "chiefs-copy"), ("store", "chiefs-copy")],
    ),
}


@pytest.mark.parametrize("case", LOOPS)
def test_no_join_of_a_stream_waits_for_what_its_own_task_writes(case):
    steps, expected = LOOPS[case]
    plan = plan_of(steps)
    (*_, join) = (node for node in plan.graph if node.step.endswith("(join)") and not node.automatic)
    assert added(plan) == expected
    assert looping_repartitions(plan.graph).isdisjoint(feed.id for feed in plan.feeds(join))


@pytest.mark.parametrize("shuffle", [None, 1, 2, 3])
def test_one_table_is_joined_twice_each_time_as_it_was(shuffle):
    steps = TWO_JOINS.replace(
        STAFF, STAFF.replace("name: staff, ", "") + "- {name: staff, mapValues: value + 1}\n"
    )
    with driver_for(steps, partitions=3, shuffle=shuffle) as driver:
        driver.pipe_all("staff", [(str(number), number, 10) for number in range(8)])
        driver.pipe_all("in", [("k", number, 20) for number in range(8)])
        driver.pipe_all("staff", [(str(number), 0, 30) for number in range(8)])
        assert sorted(rows(driver.read("out"))) == [(str(number), number + 1) for number in range(1, 8)]


def test_a_second_join_leaves_the_first_one_s_topic_its_name():
    names = [node.name for node in plan_of(TWO_JOINS).written.graph.of_type(Repartition)]
    assert names == ["staff-join", "staff-join-2"]


def test_a_table_that_has_run_without_a_copy_gets_none():
    one, two = plan_of(ONE_JOIN), plan_of(TWO_JOINS)
    assert added(after([entry_of(two)], two)) == added(two) != []
    assert added(after([entry_of(one)], two)) == []
    dropped = msgspec.structs.replace(entry_of(one), discarded=["staff-join-2"])
    assert added(after([entry_of(two), dropped], two)) == []


def test_a_move_is_for_good_and_stops_a_release_that_cannot_make_it():
    plan = plan_of(AS_IT_IS)
    moved = entry_of(plan.placed(Placement(moved=frozenset({"in"}))))
    entries = [Entry.decode(msgspec.json.encode(each), "slots") for each in (moved, entry_of(plan))]
    assert added(after(entries, plan)) == [("repartition", "in-by-key")]
    assert [each.version for each in entries] == [2, 2]


def test_a_store_keeps_the_rule_that_it_began_with():
    plan, grown = plan_of(AS_IT_IS), plan_of(f"{AS_IT_IS}\n- table: {{topic: other, store: other}}")
    assert after([entry_of(plan, released=True)], grown).placement.old_stores == {"staff"}
    assert after([entry_of(plan), entry_of(plan, released=True)], plan).placement.old_stores == set()


def test_old_rows_are_met_at_their_own_count_but_not_in_another_serde():
    old = Placement(old_stores=frozenset({"staff"}))
    existing = {"staff": 3, "in": 8}
    assert fitted(plan_of(AS_IT_IS).placed(old), existing).placement.moved == {"in"}
    longs = plan_of(AS_IT_IS.replace("store: staff", "store: staff, key: long")).placed(old)
    with pytest.raises(TopicMismatchError, match=r"long and string.*headrace reset"):
        fitted(longs, {"staff": 3, "in": 3})


def test_an_edit_may_not_strand_the_records_of_a_moved_source():
    counted = "- stream: {topic: in}\n- groupBy: key\n- count: {store: counts}\n"
    past = [entry_of(plan_of(counted).placed(Placement(frozenset({"in"}))))]

    def refusals(steps, discarded=()):
        entry = msgspec.structs.replace(entry_of(after(past, plan_of(steps))), discarded=[*discarded])
        return Lineage(past, {"id"}).refusals(entry)

    rekeyed = counted.replace("groupBy: key", "groupBy: key.lower()")
    (refusal,) = refusals(rekeyed)
    assert "add 'in-by-key' to spec.discardStores" in refusal
    assert refusals(rekeyed, ["in-by-key"]) == []
    assert refusals(counted + "- toStream: {}\n- groupBy: value\n- count: {store: sizes}") == []
