"""A user's program, for strict mypy. A line that ends in `type: ignore` must fail with that code."""

from collections.abc import Iterator
from typing import Any, TypedDict, assert_type

import headrace
from headrace import Field, GroupState, Stream, Table, Watermark, Windowed, WithContext
from headrace.testing import OutputRecord, TestDriver


class Order(TypedDict):
    shop: str
    amount: int


def shop_of(key: str, order: Order) -> str:
    return order["shop"]


def number(shop: str, orders: list[Order], state: GroupState) -> Iterator[int]:
    state.update(count := state.get(0) + len(orders))
    yield count


def stamp(key: str, order: Order, context: headrace.RecordContext) -> int:
    return context.timestamp


class Echo(headrace.Processor):
    def process(self, record: headrace.Record) -> None:
        self.context.forward(record.key, record.value, timestamp=record.timestamp)


topology = headrace.Topology()
orders: Stream[str, Order] = topology.stream("orders", watermark=Watermark("5s"))
names: Table[str, str] = topology.table("names", store="names")

amounts = orders.filter(lambda _, order: order["amount"] > 0).map_values(lambda order: order["amount"])
assert_type(amounts, Stream[str, int])
assert_type(orders.map(lambda key, order: (order["amount"], key)), Stream[int, str])
assert_type(orders.flat_map_values(lambda order: order["shop"].split()), Stream[str, str])
assert_type(orders.map_values(WithContext(stamp)), Stream[str, int])
assert_type(orders.drop_duplicates(store="seen"), Stream[str, Order])
assert_type(orders.process(Echo), Stream[Any, Any])

by_shop = orders.group_by(shop_of)
assert_type(by_shop.count(store="counts"), Table[str, int])
assert_type(by_shop.flat_map_groups_with_state(number, store="numbers"), Stream[str, int])
totals = by_shop.aggregate(lambda: 0.0, lambda total, order: total + order["amount"], store="totals")
assert_type(totals, Table[str, float])
hourly = by_shop.window("tumbling", size="1h").aggregate(fields={"orders": Field.count()}, store="hourly")
assert_type(hourly, Table[Windowed[str], dict[str, Any]])
visits = by_shop.window("session", gap="5m").count(store="visits").to_stream()
assert_type(visits.group_by_key().count(store="updates"), Table[str, int])

assert_type(amounts.join(names, lambda amount, name: f"{name}: {amount}"), Stream[str, str])
assert_type(totals.join(names, lambda total, name: [name.upper()], store="named"), Table[str, list[str]])
assert_type(amounts.join(names, lambda amount, name: name, type="left"), Stream[str, str | None])
assert_type(
    totals.join(names, lambda total, name: total, type="outer", store="all"), Table[str, float | None]
)
amounts.to("amounts")

with TestDriver(topology, partitions=2) as driver:
    driver.pipe("orders", "o1", {"shop": "north", "amount": 5})
    assert_type(driver.read("amounts"), list[OutputRecord])


def reaching_outside() -> None:
    assert_type(amounts.map_async(str, concurrency=5, timeout="2s"), Stream[str, Any])
    totals.map_batch(list, size=10).sink(
        postgres={"url": "postgresql://db/shop", "table": "totals"}, store="saved"
    )
    assert_type(topology.run({"orders": "orders.csv"}, key="shop"), headrace.Results)


def wrong_use() -> None:
    amounts.map_async(str, retry=3)  # type: ignore[call-arg]
    orders.map_values(lambda order: order["price"])  # type: ignore[typeddict-item]
    amounts.map_values(lambda amount: amount.upper())  # type: ignore[attr-defined]
    amounts.group_by(shop_of)  # type: ignore[arg-type]
    amounts.merge(orders)  # type: ignore[arg-type]
    amounts.count(store="ungrouped")  # type: ignore[attr-defined]
    amounts.to("amounts", value="jsno")  # type: ignore[arg-type]
    amounts.group_by_key().reduce(lambda total, amount: str(amount), store="text")  # type: ignore[arg-type, return-value]
    amounts.join(names, lambda amount, name: name.length)  # type: ignore[attr-defined]
    amounts.join(names, lambda amount, name: name.upper(), type="left")  # type: ignore[call-overload]
    totals.join(names, lambda total, name: total + 1, type="outer", store="both")  # type: ignore[call-overload]
    totals.join(amounts, lambda total, amount: total, store="mixed")  # type: ignore[call-overload]
    by_shop.count()  # type: ignore[call-arg]
    by_shop.count(store="counts", output_mode="final")  # type: ignore[arg-type]
    by_shop.window("rolling", size="1h")  # type: ignore[arg-type]
    names.group_by(lambda _, name: name).window("tumbling", size="1h")  # type: ignore[attr-defined]
    hourly.filter(lambda window, _: window.key > 0)  # type: ignore[operator]
