"""The generated loops that take an input's records through a task's steps.

A record is decoded, processed and let go before the next is touched, so it stays in the CPU's cache. The
steps that can be written into the loop cost it no call.
"""

from collections.abc import Callable, Iterator, MutableSequence
from functools import cached_property

from headrace._engine.decoding import Decoded
from headrace._engine.inputs import Input, SourceInput
from headrace._serdes.records import RawRecord
from headrace._serdes.values.event_time import UNTIMED
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError, too_deep

TakeOther = Callable[[object, RawRecord], None]
"""Takes what an input holds in place of a record's value: a failure to decode it, or a partial result."""


class Loops:
    """Each stops early once a record has left work, and returns how many records it took.

    `at_hand` is given each record's offset first, and `merges` says that the task orders its records by time.
    """

    def __init__(
        self,
        source: Input,
        context: Context,
        pass_time: Callable[[], None],
        take_other: TakeOther,
        at_hand: MutableSequence[int],
        merges: bool,
    ) -> None:
        self._source = source
        self._context = context
        self._pass_time = pass_time
        self._take_other = take_other
        self._at_hand = at_hand
        self._merges = merges

    @cached_property
    def decoded(self) -> Callable[[Iterator[Decoded]], int]:
        writer = self._begin("_hr_records")
        with writer.block("try:"), writer.block("for key, value, timestamp, _hr_record in _hr_records:"):
            writer.line(f"{writer.bind(self._at_hand)}[0] = _hr_record.offset()")
            writer.line("headers = _hr_record.headers()")
            self._write_turn(writer)
        return self._end(writer)

    @cached_property
    def undecoded(self) -> Callable[[int, int, int], int]:
        """Takes at most so many of a source's records, while they are before a time and below an offset."""
        source = self._source
        assert isinstance(source, SourceInput)
        writer = self._begin("_hr_limit", "_hr_until", "_hr_below")
        context = writer.bind(self._context)
        writer.line(f"_hr_records = {writer.bind(source.undecoded)}")
        source.decoder.write_preamble(writer)
        with writer.block("try:"), writer.block("while _hr_records and _hr_count < _hr_limit:"):
            writer.line("_hr_record = _hr_records.popleft()")
            writer.line(f"{writer.bind(self._at_hand)}[0] = _hr_offset = _hr_record.offset()")
            source.decoder.write(writer)
            if self._merges:
                with writer.block("if not (0 <= timestamp < _hr_until and _hr_offset < _hr_below):"):
                    writer.line(f"{writer.bind(source.queue)}.append((key, value, timestamp, _hr_record))")
                    writer.line("break")
                writer.line(f"if timestamp > {context}.stamp: {context}.stamp = timestamp")
            self._write_turn(writer)
        return self._end(writer)

    def _begin(self, *parameters: str) -> FunctionWriter:
        writer = FunctionWriter(self._context, parameters, is_wired=True)
        writer.step = self._source.node.step if self._source.node else None
        writer.line("_hr_count = 0")
        return writer

    def _end(self, writer: FunctionWriter) -> Callable[..., int]:
        node, taken = self._source.node, writer.bind(self._context.plan.meters.taken)
        writer.line(f"finally: {taken}[{node.id}] += _hr_count" if node else "finally: pass")
        writer.line("return _hr_count")
        return writer.finish()

    def _write_turn(self, writer: FunctionWriter) -> None:
        context, clock = writer.bind(self._context), writer.bind(self._source.clock)
        writer.line("_hr_count += 1")
        writer.line(f"{context}.record = _hr_record")
        outputs = "0"
        if self._context.journal is not None:
            writer.line(f"{context}.journal.clear()")
            writer.line(f"{(outputs := '_hr_outputs')} = {writer.bind(len)}({context}.outbox)")
        with writer.block("try:"):
            with writer.block("if timestamp >= 0:"):
                self._write_steps(writer)
                moves = (
                    "" if self._source.clock.is_watermark else f" and {context}.timeless is not _hr_record"
                )
                with writer.block(f"if timestamp > {clock}.latest{moves}:"):
                    writer.line(f"{clock}.latest = timestamp")
                    writer.line(f"if timestamp >= {clock}.wake_at: {writer.bind(self._pass_time)}()")
            with writer.block(f"elif timestamp == {UNTIMED}:"):
                forward = writer.bind(self._source.forward)
                writer.line(f"{forward}(key, value, {writer.bind(max)}({clock}.latest, 0), headers)")
            with writer.block(f"elif {writer.bind(type)}(value) is {writer.bind(int)}:"):
                # Not a record, but the watermark before the next one.
                writer.line("_hr_count -= 1")
                writer.line(f"if {clock}.rise_to(value): {writer.bind(self._pass_time)}()")
            writer.line(f"else: {writer.bind(self._take_other)}(value, _hr_record)")
        writer.line(
            f"except {writer.bind(StepError)} as _hr_error: {context}.recover(_hr_error, 0, {outputs})"
        )
        recovery = f"{context}.recover({writer.bind(too_deep)}(), 0, {outputs})"
        writer.line(f"except {writer.bind(RecursionError)}: {recovery}")
        writer.line(f"if {context}.unfinished: break")

    def _write_steps(self, writer: FunctionWriter) -> None:
        own, node = writer.step, self._source.node
        children = self._context.plan.graph.children(node) if node else []
        writer.step = children[0].step if len(children) == 1 else own
        writer.hand_on(self._source.forward)
        writer.step = own
