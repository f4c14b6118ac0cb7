"""Stops an idle app's last pod. The operator cannot ask Kafka, so it starts one now and then to look."""

from headrace_operator.autoscale.load import Load
from headrace_operator.autoscale.patience import Streak
from headrace_operator.autoscale.policy import Policy
from headrace_operator.autoscale.scaler import decide
from headrace_operator.autoscale.sentences import duration
from headrace_operator.size import Size
from headrace_operator.status import Decision


def wake(policy: Policy, last: Decision, edited: bool, now: float) -> Decision:
    """For an app that sleeps."""
    slept = now - last.time.timestamp()
    if policy.sleep_after is None:
        return decide(policy.least, "Woke", f"Started {policy.least}: the app may no longer sleep", now)
    if not edited and slept < policy.wake_interval:
        return last
    why = "to try the new revision" if edited else f"to look for input, after {duration(slept)} asleep"
    return decide(
        policy.least, "Looking", f"Started {policy.least} {why}", now, input_position=last.input_position
    )


class Sleeper:
    def __init__(self) -> None:
        self._idle = Streak()
        self._position: int | None = None

    def step(self, policy: Policy, last: Decision, load: Load, now: float) -> Decision:
        """For an app that is awake. Returns `last` itself if it stands."""
        drained = load.waiting_records == 0 and not load.has_timers and not load.is_resizing
        idle = drained and load.input_position == self._position
        self._position = load.input_position
        if policy.sleep_after is None:
            return last
        if last.input_position is None:
            if not self._idle.lasted(idle, now, policy.sleep_after):
                return last
            why = f"No input for {duration(policy.sleep_after)}, and no window or timer is waiting"
        elif drained and load.input_position == last.input_position:
            why = "No new input"
        else:
            self._idle = Streak()
            arrived = max(0, load.input_position - last.input_position)
            message = f"Staying up with {last.size}: {arrived:,} records arrived while the app slept"
            return decide(last.size, "Woke", message, now)
        message = f"{why}. Stopping every pod, to look again in {duration(policy.wake_interval)}"
        asleep = Size(0, policy.least.threads)
        return decide(asleep, "FellAsleep", message, now, input_position=load.input_position)
