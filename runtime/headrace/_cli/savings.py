"""What the optimiser saves on a sample, for `headrace explain`."""

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

from headrace._api.dsl.topology import Topology
from headrace._api.sinks import Sink, SinkBatch
from headrace._cli.files.runs import FileRun
from headrace._compile.graph.nodes import Export
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._errors import InvalidInputError


class _NoSink(Sink):
    """A sample must not reach the app's database."""

    def write(self, batch: SinkBatch) -> None:
        pass


def compare(topology: Topology, settings: Settings, sample: FileRun) -> Iterator[str]:
    """Run the sample with the optimiser on and off, taking tables' topics to be compacted."""
    if any(file.size is None for file in sample.feed(Plan(topology, settings).matching(sample.topics)).files):
        raise InvalidInputError("a sample is read twice, so it must be a file that exists, and not a pipe")
    figures = {}
    for optimize in (True, False):
        plan = Plan(topology, replace(settings, optimize=optimize)).matching(sample.topics)
        stand_ins = {node.name: _NoSink for node in plan.graph.of_type(Export)}
        started = time.process_time()
        with contextlib.redirect_stdout(sys.stderr):
            options = {"compacted": plan.sources, "stand_ins": stand_ins}
            written = sample.run(plan, sample.feed(plan), lambda _: None, **options).log.bytes_written
        internal = sum(size for topic, size in written.items() if plan.is_internal(topic))
        figures[optimize] = (
            time.process_time() - started,
            internal,
            sum(written[t] for t in plan.output_topics),
        )
    yield f"{'On the sample':<16}{'CPU seconds':>12}{'internal bytes':>18}{'output bytes':>16}"
    for optimize, (seconds, internal, output) in figures.items():
        label = "optimised" if optimize else "unoptimised"
        yield f"  {label:<14}{seconds:>12.2f}{internal:>18,}{output:>16,}"
