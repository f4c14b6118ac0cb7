"""The figures of a run on files. It is often over before anybody looks, so they are of the whole run."""

from msgspec.structs import replace

from headrace._cli.inspecting.combining.figures import Overview, Verdict
from headrace._cli.inspecting.combining.overview import Readings, combine
from headrace.model.inspection import Inspection

_SHORTEST_TO_TIME_S = 0.1
"""A shorter run has too few samples to say where its time went."""


def whole_run(readings: Readings) -> Overview:
    """It has shares of time, and no rates."""
    start = {name: _at_start(each) for name, each in readings.items() if isinstance(each, Inspection)}
    overview = combine(readings, {name: each for name, each in start.items() if each})
    slowest = max(overview.steps, key=lambda each: each.share or 0, default=None)
    verdict = Verdict(None, None, "The run is too short to say where its time goes. Give it more input.")
    if slowest and slowest.share:
        sentence = f"The slowest step is {slowest.step.id}, with {slowest.share:.0%} of the run's time."
        verdict = Verdict(None, slowest.step.id, sentence)
    return replace(
        overview,
        steps=[replace(each, in_rate=None, out_rate=None, error_rate=None) for each in overview.steps],
        edges=[replace(each, rate=None) for each in overview.edges],
        verdict=verdict,
    )


def _at_start(now: Inspection) -> Inspection | None:
    seconds = sum(each.seconds for each in now.totals.values()) + sum(now.activities.values())
    if seconds < _SHORTEST_TO_TIME_S:
        return None
    return replace(now, taken_at=now.taken_at - seconds, totals={}, edges=[], activities={})
