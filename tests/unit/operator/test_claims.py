from dataclasses import replace

from headrace_operator.plan.claims import grow_claims, unfinished_growth
from tests.unit.operator.builders import edited, planned, running_app

RAISED = edited(running_app(storage={"size": "1Gi"}), storage={"size": "2Gi"})


def claim(name, requested, capacity="1Gi", phase="Bound"):
    return {
        "metadata": {"namespace": "shop", "name": name, "uid": name},
        "spec": {"resources": {"requests": {"storage": requested}}},
        "status": {"phase": phase, "capacity": {"storage": capacity}},
    }


def test_a_larger_size_touches_only_the_bound_claims_that_are_smaller():
    claims = (
        claim("small", "1Gi"),
        claim("unbound", "1Gi", phase="Pending"),
        claim("equal", "2048Mi"),
        claim("larger", "10Gi"),
    )
    assert planned(RAISED).actions == []
    assert [each.body["metadata"]["name"] for each in grow_claims(replace(RAISED, claims=claims))] == [
        "small"
    ]


def test_growth_is_unfinished_until_the_volume_has_the_size():
    assert "has 1Gi of 2Gi" in unfinished_growth(replace(RAISED, claims=(claim("a", "2Gi"),))).message
    assert unfinished_growth(replace(RAISED, claims=(claim("a", "2Gi", "2Gi"),))) is None
