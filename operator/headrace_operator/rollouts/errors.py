"""Whether a new revision fails more of its records than the old one, by more than chance would explain.

Each stage is judged by itself, since a busy one would hide another. A stage is named by its first topic.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from headrace.model.report import Outcome

Outcomes = Mapping[str, Outcome]

# Each is -ln of a chance. The first is looked at every second, and the second once.
CLEAR, ENOUGH = math.log(1e6), math.log(20)
_MOST_PARTITIONS = 50
_WITH_NO_PAST = 50


class Excess(NamedTuple):
    topic: str
    outcome: Outcome
    old_percent: float | None
    """None if there is nothing to compare with."""
    evidence: float

    def __str__(self) -> str:
        records, failed = self.outcome.records, self.outcome.failed
        where = "" if self.topic == "*" else f" of {self.topic}"
        against = (
            f"{_WITH_NO_PAST}% where the old revision gives nothing to compare with"
            if self.old_percent is None
            else f"at most {self.old_percent:.3g}% under the old revision"
        )
        share = f"{100 * failed / records:.3g}%"
        return f"{failed:,} of {records:,} records{where} failed ({share}), against {against}"


def added(parts: Iterable[Outcomes]) -> dict[str, Outcome]:
    sums: dict[str, Outcome] = {}
    for task, outcome in (item for part in parts for item in part.items()):
        sums[task] = _sum([sums.get(task, Outcome()), outcome])
    return sums


def of_stages(outcomes: Outcomes) -> dict[str, Outcome]:
    return {topic: _sum(tasks.values()) for topic, tasks in _by_stage(outcomes).items()}


def baseline(recent: Outcomes) -> dict[str, float]:
    """Percentages by stage, and for partitions that are worse than theirs: bad records may share a key."""
    stages = {topic: _at_most(outcome, unseen=1) for topic, outcome in of_stages(recent).items()}
    worse = {
        task: percent
        for task, outcome in recent.items()
        if (percent := _at_most(outcome)) > stages[_stage(task)]
    }
    return stages | dict(sorted(worse.items(), key=lambda item: -item[1])[:_MOST_PARTITIONS])


def worst_excess(
    new: Outcomes, before: Mapping[str, float], concurrent: Iterable[Outcomes], margin: float
) -> Excess | None:
    """What old pods fail meanwhile, by stage, counts too, since the input itself may have turned bad."""
    meanwhile: dict[str, float] = {}
    for topic, outcome in (stage for span in concurrent for stage in span.items()):
        meanwhile[topic] = max(meanwhile.get(topic, 0), _at_most(outcome))
    of_any_stage = max(
        (percent for name, percent in before.items() if "/" not in name), default=_WITH_NO_PAST
    )
    found = []
    for topic, tasks in _by_stage(new).items():
        if (total := _sum(tasks.values())).records == 0:
            continue
        usual = before.get(topic, of_any_stage)
        expected = (
            sum(before.get(task, usual) * _sum([it]).records for task, it in tasks.items()) / total.records
        )
        old = max(expected, meanwhile.get(topic, max(meanwhile.values(), default=0)))
        measured = old if before or old > expected else None
        found.append(Excess(topic, total, measured, _evidence(total, (old + margin) / 100)))
    return max(found, key=lambda each: each.evidence, default=None)


def _stage(task: str) -> str:
    return task.rpartition("/")[0]


def _by_stage(outcomes: Outcomes) -> dict[str, dict[str, Outcome]]:
    stages: dict[str, dict[str, Outcome]] = defaultdict(dict)
    for task, outcome in outcomes.items():
        stages[_stage(task)][task] = outcome
    return stages


def _sum(outcomes: Iterable[Outcome]) -> Outcome:
    """One record can fail many times, once flatMap has made many of it."""
    sane = [(max(each.records, each.failed, 0), max(each.failed, 0)) for each in outcomes]
    return Outcome(sum(records for records, _ in sane), sum(failed for _, failed in sane))


def _at_most(outcome: Outcome, unseen: int = 0) -> float:
    """The highest percentage that is likely to be behind a sample."""
    failed = max(0, outcome.failed)
    likely = failed + 2 * math.sqrt(failed) + unseen
    return round(100 * min(1, likely / max(1, outcome.records + 2 * unseen)), 3)


def _evidence(outcome: Outcome, allowed: float) -> float:
    """Chernoff's bound on the chance of so many failures. One bad record proves nothing, and is left out."""
    share, allowed = (outcome.failed - 1) / outcome.records, max(allowed, 1e-9)
    if share <= allowed:
        return 0
    return outcome.records * (
        share * math.log(share / allowed) + (1 - share) * math.log((1 - share) / (1 - allowed))
    )
