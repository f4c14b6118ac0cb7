import re

import pytest

import headrace
from headrace._compile.plan.layout import lay_out
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._compile.yaml.check import check_app
from headrace._errors import TopicMismatchError
from headrace.model.manifest import parse_app, read_manifest
from tests.samples import WORDCOUNT, manifest


def plan_of(topology, **spec):
    return check_app(parse_app(manifest(topology, applicationId="a", **spec)))


def shape(plan):
    return [
        (list(part.inputs), [(type(node), node.id, node.parents) for node in part.nodes])
        for part in plan.sub_topologies
    ]


def test_yaml_and_python_make_the_same_graph():
    topology = headrace.Topology()
    (
        topology.stream("wordcount-input", value="string")
        .flat_map_values(lambda line: re.findall(r"\w+", line.lower()))
        .filter(lambda key, word: word != "the")
        .group_by(lambda key, word: word)
        .count(store="word-counts")
        .to("wordcount-output")
    )
    plan = Plan(topology, Settings("default.wordcount"))
    assert shape(plan) == shape(check_app(read_manifest(WORDCOUNT)))
    assert [(list(part.inputs), part.stores) for part in plan.sub_topologies] == [
        (["wordcount-input"], []),
        (["default.wordcount-word-counts-repartition"], ["word-counts"]),
    ]


def test_grouping_by_the_key_does_not_repartition():
    assert len(plan_of("[stream: {topic: in}, groupBy: key, count: {store: s}]").sub_topologies) == 1


@pytest.mark.parametrize(("optimize", "topics"), [(True, ["one"]), (False, ["one", "two"])])
def test_the_optimiser_shares_a_repartition(optimize, topics):
    topology = """
        - {name: source, stream: {topic: in}}
        - groupBy: value.user
        - count: {store: one}
        - {from: source, groupBy: value.user}
        - count: {store: two}
    """
    partitions = lay_out(plan_of(topology, optimize=optimize), {"in": 2}).partitions
    assert [t for t in partitions if t.endswith("repartition")] == [
        f"a-{name}-repartition" for name in topics
    ]


def test_internal_topics_are_as_wide_as_what_feeds_them():
    plan = plan_of("""
        - stream: {topics: [narrow, wide]}
        - groupBy: value
        - count: {store: first}
        - repartition: {partitions: 7}
        - groupBy: key
        - count: {store: second}
    """)
    layout = lay_out(plan, {"narrow": 2, "wide": 3})
    assert (layout.widths, layout.slots) == ([3, 3, 7], 7)
    assert (layout.partitions["a-first-changelog"], layout.partitions["a-second-changelog"]) == (3, 7)


def test_unequal_topics_under_one_store_are_refused_with_the_fix():
    plan = plan_of("[stream: {topics: [narrow, wide]}, groupBy: key, count: {store: s}]")
    with pytest.raises(TopicMismatchError, match=r"narrow has 2 partitions and wide has 3: put `repartition"):
        lay_out(plan, {"narrow": 2, "wide": 3})


def test_the_fix_for_an_unequal_stream_and_table_is_to_repartition_the_stream():
    plan = plan_of("[{name: t, table: {topic: rows, store: s}}, stream: {topic: events}, join: {with: t}]")
    with pytest.raises(TopicMismatchError, match=r"partitions: 3}` after the step that reads events"):
        lay_out(plan, {"events": 2, "rows": 3})


def test_a_function_of_the_wrong_shape_is_refused_when_the_topology_is_built():
    with pytest.raises(headrace.InvalidTopologyError, match=r"step 2 \(filter\): the function must take"):
        headrace.Topology().stream("in").filter(lambda a, b, c: True)
