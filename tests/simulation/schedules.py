"""What one seed does to an app, and what must hold afterwards."""

from dataclasses import dataclass
from unittest.mock import patch

from headrace._kafka.ownership import leadership
from headrace._kafka.ownership.planning.planner import moving_slots
from headrace._kafka.ownership.records import Claim, Drop, Fenced, Marker, Plan, Release, Status, Warm
from tests.simulation.cluster import FAULTS, Cluster
from tests.simulation.world import FAILOVER_S, Violation, Weather, World

_STEP_S = 0.5
_GHOSTS = [(), (), (Release,), (Release,), (Marker,), (Claim, Plan), (Drop, Fenced), (Status, Warm)]
# The last fault may last 8 s, and leave a restart, a failover, an open transaction and two restores.
SETTLES_WITHIN_S = 12 * FAILOVER_S


@dataclass(frozen=True)
class Outcome:
    settled_after_s: float
    control_records: int
    aborts: int


def run_schedule(seed, trace=None):
    """Raises Violation. One seed in eight has only planned changes, and one in eight is an upgrade."""
    world = World(seed, trace)
    cluster = Cluster(world)
    with patch.object(leadership, "SNAPSHOT_EVERY", 25):
        settled_after_s = _planned(cluster) if seed % 8 == 0 else _stormy(cluster, is_upgrade=seed % 8 == 1)
    for slot, output in enumerate(cluster.broker.output):
        if output != list(range(1, cluster.broker.available[slot] + 1)):
            raise Violation(f"slot {slot} counted {output}")
    return Outcome(settled_after_s, len(cluster.broker.log), cluster.aborts)


def _planned(cluster):
    draw = cluster.world.random
    cluster.ghosts = draw.choice(_GHOSTS)
    cluster.add_thread()
    _settle(cluster)
    for _ in range(draw.randint(2, 5)):
        draw.choice([cluster.add_thread, cluster.retire])()
        settled_after_s = _settle(cluster)
    if cluster.aborts or cluster.cold_starts:
        raise Violation(f"planned changes cost {cluster.aborts} aborts and {cluster.cold_starts} restores")
    return settled_after_s


def _stormy(cluster, is_upgrade):
    world, draw = cluster.world, cluster.world.random
    if is_upgrade:
        cluster.start_older()
        _advance(cluster)
    for _ in range(draw.randint(2, 3)):
        cluster.add_thread()
    # A few kinds of trouble, each often, meet in more ways than all kinds do now and then.
    world.weather = Weather(
        draw.choice([0, 0.03, 0.25]), draw.choice([0, 0.02, 0.1]), draw.choice([0, 0.03, 0.15]), 0.3
    )
    faults, cluster.ghosts = draw.sample(FAULTS, draw.randint(1, 4)), draw.choice(_GHOSTS)
    for _ in range(draw.randint(8, 22)):
        if draw.random() < 0.5:
            world.after(draw.random() * _STEP_S, cluster.strike, draw.choice(faults))
        _advance(cluster)
    world.weather = Weather()
    cluster.heal()
    return _settle(cluster)


def _advance(cluster, has_input=True):
    for slot in range(cluster.slots):
        cluster.broker.available[slot] += has_input
    cluster.world.run_until(cluster.world.now + _STEP_S)


def _settle(cluster):
    """Input goes on until every slot has an owner that runs it, and then all of it must be processed."""
    began = cluster.world.now
    _advance(cluster)
    while (fault := _unsettled(cluster)) or cluster.broker.offsets != cluster.broker.available:
        if cluster.world.now - began > SETTLES_WITHIN_S:
            raise Violation(f"after {SETTLES_WITHIN_S} s, {fault or 'input still waits'}")
        _advance(cluster, has_input=bool(fault))
    return cluster.world.now - began


def _unsettled(cluster):
    threads = cluster.threads()
    if sorted(each.name for each in threads) != sorted(cluster.wanted):
        return "the threads are not the wanted ones"
    if not all(each.is_heard and each.machine.is_placed for each in threads):
        return "a thread has no session"
    table = threads[0].machine.table
    if table.position != len(cluster.broker.log) or any(each.machine.table != table for each in threads):
        return "the threads have different tables"
    if moving_slots(table) or sorted(slot for each in threads for slot in each.runs) != [
        *range(cluster.slots)
    ]:
        return "a slot is not run by exactly one thread"
    counts = [len(each.runs) for each in threads]
    if not cluster.loads and max(counts) - min(counts) > 1:
        return f"the threads have {counts} slots"
    instances = {member.profile.instance for member in table.members.values()}
    for number, slot in table.slots.items():
        holders = [table.members[name] for name in (slot.owner, *slot.standbys)]
        apart = len({each.profile.instance for each in holders})
        if not apart == len(holders) == min(1 + cluster.standbys, len(instances)):
            return f"slot {number} has the standbys {slot.standbys}"
        if not all(number in each.warm for each in holders[1:]):
            return f"a standby of slot {number} is cold"
    return None
