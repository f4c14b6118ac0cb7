"""The edit that ScalingLimited names is one that the app takes, and that gives the input more partitions."""

import pytest

from headrace._compile.evolution.signing import signatures
from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.layout import fitted, lay_out
from headrace._compile.plan.placement import Placement
from headrace._compile.yaml.check import check_app
from headrace._instance.widening import widenings
from headrace._kafka.resizing.wish import wish_of
from headrace.model.manifest import parse_app
from headrace.model.signatures import misreadings, strandings
from tests.differential.cases import CODE
from tests.differential.topologies import random_case
from tests.samples import manifest

IN, OUT = {"stream": {"topic": "in"}}, {"to": {"topic": "out"}}
COUNT, BY_KEY, REKEY = {"count": {"store": "s"}}, {"groupBy": "key"}, {"selectKey": "value.id"}
TABLE = {"name": "t", "table": {"topic": "rows", "store": "t"}}
JOIN = {"join": {"with": "t", "value": "right"}}
DISTINCT = {"dropDuplicates": {"store": "s"}}
MORE = {"repartition": {"partitions": 8}}
MORE_IN_WORDS = "`repartition: {partitions: <N>}`"


def plan_of(steps):
    return check_app(parse_app(manifest(steps, applicationId="app")))


@pytest.mark.parametrize(
    ("steps", "topic", "advice", "edited"),
    [
        (
            [IN, {"name": "spread", "repartition": {"partitions": 4}}, BY_KEY, COUNT, OUT],
            "app-spread-repartition",
            "Set `partitions: <N>` in step 2 (repartition spread)",
            [IN, {"name": "spread", **MORE}, BY_KEY, COUNT, OUT],
        ),
        (
            [IN, BY_KEY, COUNT, OUT],
            "in",
            f"Put {MORE_IN_WORDS} between step 1 (stream) and step 3 (count)",
            [IN, MORE, BY_KEY, COUNT, OUT],
        ),
        (
            [IN, {"filter": "value"}, {"groupBy": "value.id"}, COUNT, OUT],
            "app-s-repartition",
            f"Write step 3 (groupBy) as `selectKey`, {MORE_IN_WORDS} with `name: s`, and `groupBy: key`",
            [IN, {"filter": "value"}, REKEY, MORE | {"name": "s"}, BY_KEY, COUNT, OUT],
        ),
        (
            [TABLE, IN, REKEY, JOIN, OUT],
            "rows",
            f"Put {MORE_IN_WORDS} with `name: t-join` between step 3 (selectKey) and step 4 (join)",
            [TABLE, IN, REKEY, MORE | {"name": "t-join"}, JOIN, OUT],
        ),
        (
            [TABLE, OUT],
            "rows",
            f"Write step 1 (table t) as `stream`, {MORE_IN_WORDS} and `toTable`, with the same store",
            [{"stream": {"topic": "rows"}}, MORE, {"toTable": {"store": "t"}}, OUT],
        ),
        (
            [IN, DISTINCT, OUT],
            "app-s-repartition",
            f"Put {MORE_IN_WORDS} between step 1 (stream) and step 2 (dropDuplicates)",
            [IN, MORE, DISTINCT, OUT],
        ),
        (
            [TABLE, {"groupBy": "value.id"}, COUNT, OUT],
            "app-s-repartition",
            f"Write step 1 (table t) as `stream`, {MORE_IN_WORDS} and `toTable`, with the same store",
            [
                {"stream": {"topic": "rows"}},
                MORE,
                {"toTable": {"store": "t"}},
                {"groupBy": "value.id"},
                COUNT,
                OUT,
            ],
        ),
    ],
    ids=["repartition", "source", "groupBy", "join", "table", "dropDuplicates", "regrouped table"],
)
def test_the_edit_that_is_named_moves_the_stores(steps, topic, advice, edited):
    before, after = plan_of(steps), plan_of(edited)
    assert widenings(before)[topic].startswith(f"{advice}. That moves its stores while the app runs")

    old, new = signatures(before), signatures(after)
    assert [*misreadings({each.key: each for each in old}, new), *strandings(old, new, ())] == []
    existing = lay_out(before, dict.fromkeys(before.sources, 4)).partitions
    after = fitted(after, existing)
    changes = wish_of(after, lay_out(after, existing)).changes
    assert {each.name: each.after for each in changes if each.kind == "store"} == dict.fromkeys(
        before.stores, 8
    )


def test_an_input_that_feeds_no_store_only_needs_more_partitions():
    assert widenings(plan_of([IN, {"groupBy": "value.id"}, COUNT, OUT]))["in"].startswith(
        "Give it <N> partitions"
    )


def test_no_edit_is_named_where_none_would_help():
    edits = widenings(plan_of([IN, {"sink": {"store": "s", "files": {"path": "out"}}}]))
    assert [edit for topic, edit in edits.items() if topic != "in"] == [
        "No edit gives it more: make its records cheaper"
    ]


@pytest.mark.parametrize("seed", range(40))
def test_every_input_of_a_random_topology_has_its_advice(seed):
    written = check_app(parse_app(manifest(random_case(seed).topology, code=CODE)))
    for plan in (written, written.placed(written.placement.moving(written.sources))):
        edits = widenings(plan)
        assert edits.keys() == {topic for part in plan.sub_topologies for topic in part.inputs}
        assert all("<N>" in edit or edit.startswith("No edit") for edit in edits.values())


def test_the_step_takes_over_the_topic_of_a_source_that_was_widened():
    steps = [IN, {"mapValues": "1"}, {"groupBy": "key"}, COUNT]
    plan = plan_of(steps).placed(Placement(moved=frozenset({"in"})))
    advice = widenings(plan)[plan.repartition_topic(Repartition(name="in-by-key"))]
    assert "with `name: in-by-key` between step 2 (mapValues) and step 4 (count)" in advice
