"""Each of these takes one rule out of the real code, to show that the schedules would notice."""

from unittest.mock import patch

from headrace._compile.evolution import resizes
from headrace._kafka.resizing import rules


def _the_switch_does_not_wait_for_the_drain():
    return patch.object(rules, "is_at_rest", lambda resizes, *_: resizes.stage == "draining")


def _sources_do_not_stop():
    return patch.object(rules, "limit_of", lambda *_, **__: None)


def _a_drained_task_takes_further_records():
    limit_of = rules.limit_of
    return patch.object(
        rules, "limit_of", lambda now, at, is_source: limit_of(now, at, True) if is_source else None
    )


def _a_task_at_rest_is_started_again():
    return patch.object(rules, "must_stay_closed", lambda *_: False)


def _timers_fire_in_a_drain():
    is_switching = property(lambda self: self.stage in ("stopping", "draining", "vetting"))
    return patch.multiple(resizes.Resizes, is_frozen=False, is_switching=is_switching)


def _a_stale_step_counts():
    return patch.object(
        resizes.Resizes, "follows", lambda self, step: step.stage in resizes._NEXT[self.stage]
    )


SABOTAGES = [
    _the_switch_does_not_wait_for_the_drain,
    _sources_do_not_stop,
    _a_drained_task_takes_further_records,
    _a_task_at_rest_is_started_again,
    _timers_fire_in_a_drain,
    _a_stale_step_counts,
]
