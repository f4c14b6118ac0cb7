"""Places and identities are stored, so their short cuts must give the very bytes that the long way does."""

from decimal import Decimal

import pytest

from headrace._verbs.aggregation.members import distinct_identity
from headrace._verbs.aggregation.sort_keys import rank_key, tie_break

WHOLE = [sign * (10**power + step) for sign in (1, -1) for power in range(70) for step in (-1, 0, 20)]


@pytest.mark.parametrize("descending", [False, True])
def test_an_integer_ranks_as_its_decimal(descending):
    assert [rank_key(it, descending) for it in WHOLE] == [rank_key(Decimal(it), descending) for it in WHOLE]


def test_an_integer_is_the_same_distinct_value_as_its_text():
    assert [distinct_identity(it) for it in WHOLE] == [distinct_identity(str(it)) for it in WHOLE]


def test_names_that_python_takes_for_one_are_not_mistaken_for_each_other():
    before = tie_break({Decimal("0.1000000000000000055511151231257827021181583404541015625"): 0})

    assert tie_break({0.1: 0}) != before


def test_a_tie_break_is_what_earlier_releases_stored():
    value = {"b": [120, -30, 0, None], "a\0": "x\0y", "c": {"d": 1.5}}

    for same in (value, value, dict(reversed(value.items()))):
        assert tie_break(same).hex() == (
            "0b0461000100000478000179000004620000050203800000000000000231320002017ffffffffffffffeccff02"
            "020100046300000b0464000002038000000000000000313500000086d1643557afc8c5e8396f17e3ef454a"
        )
