import pytest

from tests.unit.embedded import pairs, run_records

ORDER = {"user": {"id": 7, "name": "Zoë"}, "items": [{"price": 2}, {"price": 3}], "at": "2024-03-01T10:30"}


def through(steps, records, **spec):
    topology = [{"stream": {"topic": "in"}}, *steps, {"to": {"topic": "out"}}]
    fused = pairs(run_records(topology, records, **spec))
    assert pairs(run_records(topology, records, optimize=False, **spec)) == fused
    return fused


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("value.user.id", 7),
        ("value.user.address.city", None),
        ("value.user.name.title", None),
        ("value.user.name.upper()", "ZOË"),
        ("len(value.items)", 2),
        ("sorted(value.user.keys())", ["id", "name"]),
        ("sum(item.price for item in value.items)", 5),
        ("[value.price for value in value.items]", [2, 3]),
        ("max(value.items, key=lambda item: item.price)", {"price": 3}),
        ("datetime.datetime.fromisoformat(value.at).hour", 10),
        ("json.loads('{\"a\": 1}').a", 1),
        ("round(math.pi, 2)", 3.14),
        ("(found := re.search('Z(.)', value.user.name)) and found[1]", "o"),
        ("""f"{key}: {value.user.name} {value['at']}" """, "k: Zoë 2024-03-01T10:30"),
        ("timestamp +\n 1  # a comment", 6),
        (0.5, 0.5),
        ([], []),
        (True, True),
    ],
)
def test_expressions(expression, expected):
    assert through([{"mapValues": expression}], [("k", ORDER, 5)]) == [("k", expected)]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([{"filter": "value > 1"}], [("b", 2)]),
        ([{"selectKey": "value"}], [("1", 1), ("2", 2)]),
        ([{"map": {"key": "value", "value": "key"}}], [("1", "a"), ("2", "b")]),
        (
            [{"select": {"100%": "value", "id": "key"}}],
            [(k, {"100%": v, "id": k}) for k, v in [("a", 1), ("b", 2)]],
        ),
        ([{"flatMap": "[(key * 2, n) for n in range(value)]"}], [("aa", 0), ("bb", 0), ("bb", 1)]),
        ([{"flatMapValues": "value.missing"}], []),
        ([{"flatMapValues": "(value + n for n in range(2))"}], [("a", 1), ("a", 2), ("b", 2), ("b", 3)]),
        (
            [{"flatMapValues": "range(value)"}, {"selectKey": "key + '!'"}],
            [("a!", 0), ("b!", 0), ("b!", 1)],
        ),
        ([{"flatMapValues": "[value + 1]"}, {"filter": "value"}] * 100, [("a", 101), ("b", 102)]),
    ],
)
def test_verbs(steps, expected):
    assert through(steps, [("a", 1), ("b", 2)]) == expected


def test_expressions_use_the_names_in_code():
    code = "import dataclasses\ntype = 3\n@dataclasses.dataclass\nclass Price:\n    cents: int"
    assert through([{"mapValues": "Price(value.n * type).cents"}], [("k", {"n": 2})], code=code) == [("k", 6)]


def test_headers_are_readable_and_reach_the_sink():
    record = {"topic": "in", "value": 1, "timestamp": 0, "headers": {"source": "web"}}
    output = run_records("[stream: {topic: in}, mapValues: headers.source, to: {topic: out}]", [record])
    assert output == [{**record, "topic": "out", "key": None, "value": "web"}]


def test_a_record_goes_depth_first_through_branches_that_cannot_see_each_others_changes():
    topology = """
        - {name: source, stream: {topic: in}}
        - {name: changed, mapValues: value.update(n=0) or value}
        - {name: kept, from: source, filter: value.n}
        - merge: [changed, kept]
        - to: {topic: out}
    """
    output = run_records(topology, [("a", {"n": 1}), ("b", {"n": 2})])
    assert pairs(output) == [("a", {"n": 0}), ("a", {"n": 1}), ("b", {"n": 0}), ("b", {"n": 2})]


def test_what_user_code_prints_stays_out_of_the_records(capsys):
    assert through([{"peek": "print('seen', value)"}, {"print": {}}], [("a", 1)]) == [("a", 1)]
    errors = capsys.readouterr().err
    assert "seen 1" in errors
    assert "step 3 (print): 'a', 1" in errors
