"""The planner: a table and loads in, orders out."""

import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from headrace._kafka.ownership.fold import fold
from headrace._kafka.ownership.planning.planner import moving_slots, plan
from headrace._kafka.ownership.records import (
    Claim,
    Drop,
    Marker,
    Order,
    Plan,
    Profile,
    Release,
    Status,
    Table,
    Warm,
)


class Fleet:
    """Threads that do at once whatever the table asks of them."""

    def __init__(self, widths, standbys=0):
        self.table, self.loads, self.moves = Table(), {}, 0
        self._shape = (tuple(widths), max(widths), standbys)

    def add(self, *names, **profile):
        for name in names:
            instance, _, thread = name.partition("-")
            self._append(
                Marker(self.table.position, name, Profile(instance, int(thread), *self._shape, **profile))
            )
        return self

    def change(self, name, **profile):
        self._append(Status(self._session(name), replace(self.table.members[name].profile, **profile)))
        return self

    def lose(self, name):
        self._append(Drop((self._session(name),)))
        return self

    def replan(self, is_calm=True):
        self._append(Plan(self.table.position, orders := plan(self.table, self.loads, is_calm)))
        return orders

    def settle(self):
        for _ in range(10):
            if not self.replan() and not moving_slots(self.table) and not self._warm_up():
                return self
            self._warm_up()
            for number, slot in self.table.slots.items():
                if slot.target and slot.owner:
                    self._append(Release(self._session(slot.owner), {number: Order(slot.epoch)}))
                    self.moves += 1
                if slot.target:
                    self._append(Claim(self._session(slot.target), {number: self.table.slots[number].epoch}))
        raise AssertionError("the planner keeps changing its mind")

    def slots(self):
        return {
            name: {n for n, s in self.table.slots.items() if s.owner == name} for name in self.table.members
        }

    def _warm_up(self):
        before = self.table
        for name, member in before.members.items():
            if (copies := frozenset(n for n, s in before.slots.items() if name in s.standbys)) != member.warm:
                self._append(Warm(self._session(name), before.planned_at, copies))
        return self.table is not before

    def _session(self, name):
        return name, self.table.members[name].session

    def _append(self, record):
        self.table = fold(self.table, self.table.position, record)


def test_a_narrow_stage_is_spread_with_the_wide_one():
    fleet = Fleet([4, 12]).add("a-0").settle().add("b-0").settle()
    assert [(len(own & {0, 1, 2, 3}), len(own)) for own in fleet.slots().values()] == [(2, 6), (2, 6)]


def test_each_further_thread_is_used_and_takes_only_its_share():
    fleet = Fleet([12]).add("a-0").settle()
    for count in range(2, 13):
        before = fleet.moves
        counts = [*map(len, fleet.add(f"p{count}-0").settle().slots().values())]
        assert max(counts) - min(counts) <= 1 and fleet.moves - before == 12 // count


def test_a_hot_slot_gets_a_thread_to_itself_and_keeps_it():
    fleet = Fleet([8]).add("a-0", "b-0").settle()
    fleet.loads = {0: 0.9} | dict.fromkeys(range(1, 8), 0.1)
    assert {0} in fleet.settle().slots().values()


def test_two_slots_change_places_where_no_single_move_helps():
    fleet = Fleet([4]).add("a-0", "b-0").settle()
    heavy = fleet.slots()["a-0"]
    fleet.loads = {slot: 0.5 if slot in heavy else 0.3 for slot in range(4)}
    assert not fleet.replan(is_calm=False)
    assert [len(own & heavy) for own in fleet.settle().slots().values()] == [1, 1]


@given(
    st.lists(st.floats(0.95, 1.05), min_size=12, max_size=12),
    st.sampled_from([0.001, 0.02, 0.2]),
    st.integers(2, 7),
)
def test_noise_moves_nothing_in_a_balanced_app(noise, load, threads):
    fleet = Fleet([12]).add(*(f"p{number}-0" for number in range(threads))).settle()
    fleet.loads = {slot: load * factor for slot, factor in enumerate(noise)}
    assert not fleet.replan()


def test_a_lost_threads_slots_go_to_their_standbys_however_uneven_that_is():
    fleet = Fleet([6], standbys=1).add("a-0", "b-0").settle().add("c-0").settle()
    standbys = {number: fleet.table.slots[number].standbys[0] for number in fleet.slots()["a-0"]}
    orders = fleet.lose("a-0").replan()
    assert {number: orders[number].target for number in standbys} == standbys


def test_standbys_prefer_another_zone_then_another_node():
    fleet = Fleet([8], standbys=2)
    places = {"a": ("east", "1"), "b": ("east", "1"), "c": ("east", "2"), "d": ("west", "3")}
    for instance, (zone, node) in places.items():
        fleet.add(f"{instance}-0", zone=zone, node=node)
    for slot in fleet.settle().table.slots.values():
        holders = [places[name[0]] for name in (slot.owner, *slot.standbys)]
        assert len({node for _, node in holders}) == 3 and holders[0][0] != holders[1][0]


def test_standbys_spread_to_new_instances_and_a_warm_one_stays_until_its_successor_is_warm():
    fleet = Fleet([12], standbys=1).add("a-0", "b-0").settle().add("c-0", "d-0")
    fleet.replan()
    members = fleet.table.members
    for number, slot in fleet.table.slots.items():
        assert slot.target or any(number in members[name].warm for name in slot.standbys)
    counts = Counter(name for slot in fleet.settle().table.slots.values() for name in slot.standbys)
    assert sum(counts.values()) == 12 and len(counts) == 4 and max(counts.values()) <= 4


def test_a_thread_that_is_away_keeps_its_slots_and_a_retired_one_gives_them_to_its_own_instance():
    fleet = Fleet([6]).add("a-0", "a-1", "b-0").settle()
    assert not fleet.change("b-0", mode="away").replan()
    fleet.change("b-0", mode="working").change("a-1", mode="leaving").replan()
    assert {fleet.table.slots[number].target for number in fleet.slots()["a-1"]} == {"a-0"}


def test_a_failing_slot_is_tried_on_one_other_instance_and_no_more():
    fleet = Fleet([1]).add("a-0").settle().add("a-1", "b-0", "c-0").settle()
    second = fleet.change("a-0", failing=frozenset({0})).settle().table.slots[0].owner
    assert second in ("b-0", "c-0")
    assert fleet.change(second, failing=frozenset({0})).settle().table.slots[0].owner == second


def test_a_slot_goes_only_to_a_thread_whose_topics_are_wide_enough():
    fleet = Fleet([2]).add("a-0").settle()
    fleet._shape = ((6,), 6, 0)
    assert fleet.add("b-0").settle().slots() == {"a-0": {0, 1}, "b-0": {2, 3, 4, 5}}


@settings(max_examples=60, deadline=None)
@given(st.data())
def test_planning_again_gives_no_orders_and_every_slot_has_its_standbys(data):
    widths = data.draw(st.lists(st.integers(1, 9), min_size=1, max_size=2))
    fleet = Fleet(widths, standbys := data.draw(st.integers(0, 2)))
    for name in data.draw(st.lists(st.sampled_from(["a-0", "a-1", "b-0", "c-0", "c-1", "d-0"]), min_size=1)):
        if name not in fleet.table.members:
            fleet.add(name, zone="xy"[name[0] in "ab"])
        elif len(fleet.table.members) > 1:
            fleet.lose(name)
        fleet.loads = data.draw(st.dictionaries(st.integers(0, 8), st.floats(0, 1)))
        fleet.replan()
        assert not fleet.replan()
        instances = {name[0] for name in fleet.settle().table.members}
        for slot in fleet.table.slots.values():
            holders = [name[0] for name in (slot.owner, *slot.standbys)]
            assert len(holders) == len(set(holders)) == min(standbys + 1, len(instances))


def test_noise_moves_nothing_where_loads_are_just_above_their_floors():
    fleet = Fleet([12]).add(*(f"p{number}-0" for number in range(7))).settle()
    for seed in range(5):
        choose = random.Random(seed)
        fleet.loads = {slot: 0.2 * choose.choice([0.95, 1.05]) for slot in range(12)}
        assert not fleet.replan()
