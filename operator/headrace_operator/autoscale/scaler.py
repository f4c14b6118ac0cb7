"""Decides an app's size.

A decision is returned whole, to be kept in the status. What this class remembers besides only delays
the next one, so an operator that restarts waits longer, and never acts differently.
"""

import math
from datetime import UTC, datetime, timedelta

from headrace.model.report import Problem
from headrace_operator.autoscale import sentences, sizing
from headrace_operator.autoscale.load import Load
from headrace_operator.autoscale.patience import Peak, Streak
from headrace_operator.autoscale.policy import Policy
from headrace_operator.autoscale.sizing import Needs
from headrace_operator.autoscale.trial import Baseline
from headrace_operator.size import Size
from headrace_operator.status import Ceiling, Decision

_CEILING_LASTS = timedelta(minutes=15)
# In windows.
_CROWDED_FOR, _NO_GAIN_FOR, _TRIAL_LASTS = 30, 3, 15
# A smaller saving is not worth the moves.
_SHRINK_TO_AT_MOST = 0.8
# Between these, input is arriving as it did on average over the window.
_STEADY_TREND = (0.85, 1.15)
_AGAINST_A_SERVICE = 2


def decide(size: Size, reason: str, message: str, now: float, **kept: Ceiling | int | None) -> Decision:
    fields = {"instances": size.instances, "threads": size.threads, "reason": reason, "message": message}
    return Decision.model_validate({**fields, "time": datetime.fromtimestamp(int(now), UTC), **kept})


class Scaler:
    def __init__(self) -> None:
        self.limit: Problem | None = None
        """What keeps the app from the size that its load asks for."""
        self._before_growth: Baseline | None = None
        self._before_undoing: Baseline | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._behind, self._crowded, self._hot = Streak(), Streak(), Streak()
        self._on_trial, self._no_gain, self._ceiling_moved = Streak(), Streak(), Streak()
        self._peak = Peak()

    def interrupt(self) -> None:
        """Call it while there is no load to judge."""
        peak = self._peak
        self._start_afresh()
        self._peak = peak

    def step(self, policy: Policy, last: Decision, load: Load, now: float) -> Decision:
        """Returns `last` itself if it stands."""
        decision = self._lift_ceiling(policy, last, load, now) or self._resize(policy, last, load, now)
        if decision is None:
            return last
        self._start_afresh()
        return decision

    def _resize(self, policy: Policy, last: Decision, load: Load, now: float) -> Decision | None:
        # A pod that cannot be scheduled must not keep the app from shrinking, but says nothing of growth.
        complete = policy.advice_only or len(load.threads) == last.size.total
        if complete and (baseline := self._before_growth):
            # Once input has fallen, threads that get less done than before say nothing of a limit.
            no_gain = sizing.is_crowded(load) and baseline.shows_no_gain(load)
            if self._no_gain.lasted(no_gain, now, _NO_GAIN_FOR * policy.window):
                return self._undo(policy, last, baseline, load, now)
            if no_gain:
                return None
            if self._on_trial.lasted(True, now, _TRIAL_LASTS * policy.window):
                self._before_growth = None

        # A wait for a CPU may end with a new pod, so it counts only once the work itself has its threads.
        as_it_runs = Needs.of(load, policy, load.capacity)
        behind = self._is_behind(policy, load, now)
        crowded = self._crowded.lasted(sizing.is_crowded(load), now, _CROWDED_FOR * policy.window)
        self._note_limit(policy, last, load, as_it_runs, behind and complete, now)
        # Lists and writes grow with the input, so a step that is never idle may have room. Only lag tells.
        is_short = behind and not load.service.pushes_back if load.service else behind or crowded
        may_grow = complete and is_short
        for needs in (Needs.of(load, policy, load.room), as_it_runs) if may_grow else ():
            # Only a trial shows what a service can take, and one that fails must not swamp it.
            threads = (
                min(needs.threads, _AGAINST_A_SERVICE * last.size.total) if load.service else needs.threads
            )
            size = sizing.shape(
                threads, Size(last.instances, policy.least.threads), _most(policy, last, load)
            )
            if needs.threads > last.size.total and needs.are_relieved(last.size, size):
                self.limit = None
                self._before_growth = None if policy.advice_only else Baseline.of(last.size, load)
                why = sentences.growth(load, policy, needs, counts_cpu_wait=needs is as_it_runs)
                message = f"{sentences.change(policy, 'Grew', last.size, size)}: {why}"
                return decide(size, "ScaledUp", message, now, ceiling=last.ceiling)
        return self._shrink(policy, last, load, as_it_runs.threads, now)

    def _is_behind(self, policy: Policy, load: Load, now: float) -> bool:
        """For long enough that the rates are those of the new load alone, so that one step is enough."""
        is_steady = _STEADY_TREND[0] <= load.trend <= _STEADY_TREND[1]
        wait = policy.window / 4 if is_steady else policy.window
        return self._behind.lasted(sizing.is_falling_behind(load, policy), now, wait)

    def _shrink(self, policy: Policy, last: Decision, load: Load, enough: int, now: float) -> Decision | None:
        # A move of partitions is work too, and what the new ones need is known only after it.
        is_busy = sizing.is_catching_up(load, policy) or load.is_resizing
        wanted = last.size.total if is_busy else enough
        delay = policy.scale_down_delay
        # The readings of a fall pass through every size, and stopping at one of those would take two steps.
        if (peak := self._peak.over(delay, wanted, now)) is None or self._peak.falls_within(
            2 * policy.window, delay
        ):
            return None
        size = sizing.shape(peak, policy.least, Size(last.instances, _most(policy, last, load).threads))
        if size.total > _SHRINK_TO_AT_MOST * last.size.total:
            return None
        self._before_growth = None
        why = sentences.surplus(load, peak, delay)
        message = f"{sentences.change(policy, 'Shrank', last.size, size)}: {why}"
        return decide(size, "ScaledDown", message, now, ceiling=last.ceiling)

    def _undo(self, policy: Policy, last: Decision, before: Baseline, load: Load, now: float) -> Decision:
        worth = before.worth(load)
        useful = max(before.size.total, math.ceil(0.9 * worth))
        size = sizing.shape(useful, policy.least, last.size)
        # Where only threads were added to pods that had been computing, other pods may find more CPU.
        out_of_cpu = before.cpu_bound and last.instances == before.size.instances < policy.most.instances
        if out_of_cpu:
            size = sizing.shape(useful, Size(last.instances, policy.least.threads), last.size)
        elif useful == before.size.total:
            size = policy.bounded(before.size)
        until = datetime.fromtimestamp(int(now), UTC) + _CEILING_LASTS
        ceiling = Ceiling(instances=None if out_of_cpu else size.instances, threads=size.threads, until=until)
        self._before_growth = None
        self._before_undoing = None if out_of_cpu else Baseline.of(last.size, load)
        shared = f"What {load.service.step} waits for" if load.service else "Something that they share"
        cause = "The pods' CPU is used up" if out_of_cpu else f"{shared} is the limit"
        message = (
            f"Went back from {last.size} to {size}: {load.busy:.1f} busy threads did the work of "
            f"{worth:.1f}, {load.processed:,.0f} records/s. {cause}"
        )
        return decide(size, "GrowthUndone", message, now, ceiling=ceiling)

    def _lift_ceiling(self, policy: Policy, last: Decision, load: Load, now: float) -> Decision | None:
        if last.ceiling is None:
            return None
        # Less throughput means that the threads had been of use, and more that the limit has gone.
        before = self._before_undoing
        moved = bool(before and sizing.is_crowded(load) and before.throughput_differs(load))
        if self._ceiling_moved.lasted(moved, now, _NO_GAIN_FOR * policy.window):
            why = f"throughput has changed to {load.processed:,.0f} records/s"
        elif now >= last.ceiling.until.timestamp():
            why = (
                f"{sentences.duration(_CEILING_LASTS.total_seconds())} have passed since growth did not help"
            )
        else:
            return None
        self._before_undoing = None
        return decide(last.size, "CeilingLifted", f"The app may grow beyond {last.size} again: {why}", now)

    def _note_limit(
        self, policy: Policy, last: Decision, load: Load, needs: Needs, behind: bool, now: float
    ) -> None:
        most = _most(policy, last, load)
        if self._hot.lasted(bool(load.hot), now, 2 * policy.window):
            self.limit = sentences.hot_partition(load)
        elif behind and load.service and load.service.pushes_back:
            self.limit = sentences.service_limit(load.service)
        elif behind and last.ceiling and last.ceiling.instances:
            self.limit = sentences.held_by_ceiling(most, last.ceiling.until, load.service)
        elif behind and not needs.are_relieved(last.size, most):
            more_would_help = needs.are_relieved(last.size, Size(len(load.slots), 1))
            self.limit = (
                sentences.at_maximum(last.size)
                if more_would_help
                else sentences.partition_limit(load, policy)
            )
        elif not load.hot and not sizing.is_falling_behind(load, policy):
            self.limit = None


def _most(policy: Policy, last: Decision, load: Load) -> Size:
    instances = policy.most.instances
    threads = min(policy.most.threads, max(last.threads, sizing.most_threads_for_cpu(load, policy)))
    if ceiling := last.ceiling:
        instances, threads = min(instances, ceiling.instances or instances), min(threads, ceiling.threads)
    return policy.bounded(Size(instances, threads))
