"""Which fault comes next. They are drawn from a shuffled deck, so that each kind gets its share."""

from collections import Counter

IN_A_MOVE = {
    f"{action}_{role}_in_move": (action, role)
    for action in ("kill", "freeze", "cut_off")
    for role in ("source", "target", "planner")
}
IN_A_RESIZE = {
    f"{action}_in_{stage}": (action, stage)
    for action, stage in (("kill", "copy"), ("kill", "switch"), ("freeze", "switch"), ("cut_off", "switch"))
}
OF_PARTITIONS = ("widen_input", "more_partitions", "fewer_partitions", "call_off_resize", *IN_A_RESIZE)
"""Among other faults a resize can take a minute, and only one can be under way."""
SHARES = {
    "kill_thread": 10,
    "kill_instance": 3,
    "kill_instance_for_good": 1,
    "wipe_state": 1,
    "wipe_state_and_add_thread": 1,
    "corrupt_state": 2,
    "change_threads": 5,
    "add_or_remove_instance": 2,
    "terminate": 2,
    "terminate_with_hand_over": 2,
    "freeze_instance": 1,
    "freeze_briefly": 2,
    "cut_off_instance": 3,
    "cut_off_briefly": 4,
    "kill_broker": 1,
    "kill_most_brokers": 1,
    "crash_database": 1,
    **dict.fromkeys([*IN_A_MOVE, *OF_PARTITIONS], 1),
}


class Deck:
    """`count` cards, from as many shuffled packs as that takes."""

    def __init__(self, shares, count, random):
        pack, self.cards = list(Counter(shares).elements()), []
        while len(self.cards) < count:
            self.cards += random.sample(pack, min(len(pack), count - len(self.cards)))

    def play(self, attempt):
        """Return the first kind for which `attempt` succeeds, if any. Those before it keep their turn."""
        for kind in dict.fromkeys(self.cards):
            if attempt(kind):
                self.cards.remove(kind)
                return kind
        return None
