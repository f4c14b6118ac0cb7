"""What records and commits cost in a run, for each number of threads. The simulation is fitted to these."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from benchmarks.autoscale.load_step import Sample, Totals

_SAMPLES_PER_SPAN = 8


def _spans(samples: Sequence[Sample]) -> Iterator[tuple[int, Totals]]:
    """What was added to the totals, in spans of some seconds in which no task moved."""
    for old, new in pairwise(samples[::_SAMPLES_PER_SPAN]):
        if old.totals and new.totals and old.layout == new.layout:
            span = Totals(*(after - before for before, after in zip(old.totals, new.totals, strict=True)))
            if span.records > 0 and span.commits > 0:
                yield new.threads, span


def costs(samples: Sequence[Sample]) -> dict[int, dict[str, float]]:
    """In milliseconds. Each is a mean over spans, and a spread is their standard deviation over that mean."""
    by_threads = defaultdict(list)
    for threads, span in _spans(samples):
        by_threads[threads].append(span)
    figures = {}
    for threads, spans in sorted(by_threads.items()):
        each = {
            "work": [(span.busy - span.commit_wait - span.cpu_wait) / span.records for span in spans],
            "cpu_wait": [span.cpu_wait / span.records for span in spans],
            "cpu": [span.cpu / span.records for span in spans],
            "commit": [span.commit_wait / span.commits for span in spans],
        }
        figures[threads] = {"spans": len(spans)}
        for name, values in each.items():
            mean = statistics.mean(values)
            spread = statistics.pstdev(values) / mean if mean else 0
            figures[threads] |= {f"{name}_ms": round(1000 * mean, 3), f"{name}_spread": round(spread, 2)}
    return figures
