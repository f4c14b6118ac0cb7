"""A Python function is spared copies and whole values only where its bytecode shows that it cannot tell."""

import functools
import math
import operator
import re

import pytest

from headrace._api.user_code.bytecode import fields_read_by, only_computes

LIMIT, NAMES, SEEN, RATES, MODEL = 10, ("a", "b"), [], {"EUR": [1]}, None
WORD = re.compile(r"\w+")


def doubled(number):
    return number * 2


def remembered(value):
    SEEN.append(value)
    return value


def sets_a_field(order):
    order["seen"] = True
    return order


def extends_in_place(items, item):
    items += [item]
    return items


def deletes_a_field(order):
    del order["a"]


def sets_an_attribute(order):
    order.total = 1


def imports(order):
    import os

    return os.environ[order["name"]]


def for_ever(order):
    return for_ever(order)


def with_statements(order):
    payload = order["payload"]
    if payload is None:
        return order.get("fallback")
    return payload["inner"]


def renames(order):
    same = order
    return same["a"]


def stores_then_loads(order):
    first = order["a"]
    return order["b"] + first


async def awaited(order):
    return order


def closing_over(limit):
    return lambda order: order["amount"] > limit


class Scorer:
    def __call__(self, order):
        return 1


@pytest.mark.parametrize(
    "function",
    [
        list,
        lambda acc, order: acc + order["amount"],
        lambda order: order | {"amount": order["amount"] * 100},
        lambda order: {**order, "text": f"{order['a']!r:>5}", "all": [*order["b"], 1]},
        lambda order: order.amount > LIMIT and order.name in NAMES,
        lambda line: re.findall(r"\w+", line.lower()) + WORD.findall(line),
        lambda order: sum([line["price"] for line in order["lines"] if math.isfinite(line["price"])]),
        lambda order: [doubled(each) for each in sorted(order, key=len, reverse=True)][1:],
        closing_over(5),
        with_statements,
        operator.add,
        max,
    ],
)
def test_a_function_that_only_computes(function):
    assert only_computes(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda order: order.pop("a"),
        lambda items, more: items.extend(*more),
        lambda items, more: sorted(more, key=items.append),
        lambda order: [each.clear() for each in order],
        lambda acc, order: acc.observe(order),
        lambda order: order.__setitem__("a", 1),
        lambda order: dict.update(order, a=1),
        lambda order: remembered(order),
        lambda order, change=sets_a_field: change(order),
        lambda order, *, seen=SEEN: seen,
        lambda order: RATES[order["currency"]],
        lambda order: MODEL(order),
        lambda order: {"lines": reversed(order["lines"])},
        lambda order: (line for line in order["lines"]),
        lambda order: eval("order"),
        lambda order: locals(),
        lambda order: not_defined_yet(order),  # noqa: F821
        closing_over([]),
        sets_a_field,
        extends_in_place,
        deletes_a_field,
        sets_an_attribute,
        imports,
        for_ever,
        awaited,
        operator.iadd,
        functools.partial(sets_a_field),
        Scorer(),
        Scorer,
    ],
)
def test_a_function_that_may_change_or_share_an_object(function):
    assert not only_computes(function)


@pytest.mark.parametrize(
    ("function", "position", "expected"),
    [
        (lambda order: 1, 0, set()),
        (lambda order: order["a"]["b"] + order["c"], 0, {"a", "c"}),
        (lambda acc, order: acc + order["amount"], 1, {"amount"}),
        (lambda order: (order.get("a"), order.get("b", 0), order.get("c", None)), 0, {"a", "b", "c"}),
        (lambda order: [each["b"] for each in order["a"]], 0, {"a"}),
        (with_statements, 0, {"payload", "fallback"}),
        (stores_then_loads, 0, {"a", "b"}),
        (lambda order: order, 0, None),
        (lambda order: order and order["a"], 0, None),
        (lambda order: "a" in order, 0, None),
        (lambda order: order[0], 0, None),
        (lambda order: order.amount, 0, None),
        (lambda order, name: order[name], 0, None),
        (lambda order, name: order["a" + name], 0, None),
        (lambda order, name: order.get("a" + name), 0, None),
        (lambda order, name: order.get("a".upper()), 0, None),
        (lambda order, name: order["a" if name else "b"], 0, None),
        (lambda order, other: (order, other["a"]), 0, None),
        (lambda order: (order, order["a"]), 0, None),
        (lambda order: any(order["a"] == each for each in NAMES), 0, None),
        (lambda order: order | {"a": order["a"]}, 0, None),
        (lambda *record: record[0]["a"], 0, None),
        (renames, 0, None),
        (len, 0, None),
    ],
)
def test_the_fields_that_a_function_reads(function, position, expected):
    assert fields_read_by(function, position) == expected
