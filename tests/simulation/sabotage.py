"""Each of these takes one fence out of the real code, to show that the schedules would notice."""

from unittest.mock import patch

from headrace._kafka.ownership import events, fold
from headrace._kafka.ownership.holdings import Holdings
from headrace._kafka.ownership.machine import Ownership, Phase
from headrace._kafka.ownership.records import Order


def _earlier_owners_are_not_fenced():
    return patch.object(Holdings, "_has_fenced", lambda *_: True)


def _no_marker_follows_a_threads_own_init():
    take = Ownership._take

    def resuming(self, event):
        take(self, event)
        if isinstance(event, events.Initialised) and (member := self.table.members.get(self.name)):
            self.phase, self._doubted_generation = Phase.WORKING, None
            self._holdings = Holdings((self.name, member.session), self._out, self._hold.copies)

    return patch.object(Ownership, "_take", resuming)


def _a_stale_marker_counts():
    return patch.object(fold, "follows_last_session", lambda *_: True)


def _a_record_of_an_earlier_session_counts():
    return patch.object(fold, "is_current", lambda table, session: session[0] in table.members)


def _a_record_of_an_earlier_epoch_counts():
    return patch.object(fold, "is_at_epoch", lambda *_: True)


def _a_claim_is_not_read_back():
    send = Holdings._send

    def trusting(self, table, claims, closing):
        send(self, table, claims, closing)
        self.running |= {number for number in claims if self._has_fenced(table.slots[number])}

    return patch.object(Holdings, "_send", trusting)


def _a_release_does_not_wait_for_the_commit():
    send = Holdings._send

    def hasty(self, table, claims, closing):
        self._released |= {number: Order(table.slots[number].epoch) for number in closing}
        send(self, table, claims, closing)

    return patch.object(Holdings, "_send", hasty)


def _threads_of_version_1_are_ignored():
    return patch.object(Ownership, "clear_generation", b"")


SABOTAGES = [
    _earlier_owners_are_not_fenced,
    _no_marker_follows_a_threads_own_init,
    _a_stale_marker_counts,
    _a_record_of_an_earlier_session_counts,
    _a_record_of_an_earlier_epoch_counts,
    _a_claim_is_not_read_back,
    _a_release_does_not_wait_for_the_commit,
    _threads_of_version_1_are_ignored,
]
