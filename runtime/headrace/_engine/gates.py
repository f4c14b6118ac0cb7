"""What lies between two nodes: it counts records, and tells the sampler whose time they take from here on."""

from collections.abc import Sequence
from typing import Any

from headrace._meters.code import working_for
from headrace._meters.meters import Tally
from headrace._verbs.kit.codegen import FunctionWriter, through
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.verb import Receiver

_NO_OLD_VALUE: Any = object()


class Gate:
    """A processor keeps `send` for good, while `forward` changes as listeners come and go."""

    forward: Receiver

    def __init__(self, context: Context, tally: Tally, below: str | None) -> None:
        def send(key: Any, value: Any, timestamp: int, headers: Any, old: Any = _NO_OLD_VALUE) -> None:
            if context.is_rehearsing:
                record = (key, value, timestamp, headers)
                return self._rehearse(tally, record if old is _NO_OLD_VALUE else (*record, old))
            next(tally)
            if old is _NO_OLD_VALUE:
                return self.forward(key, value, timestamp, headers)
            return self.forward(key, value, timestamp, headers, old)

        def write(writer: FunctionWriter) -> None:
            writer.line(f"{writer.bind(next)}({writer.bind(tally)})")
            writer.step = below
            writer.hand_on(self.forward)

        self.send: Receiver = through(working_for(below, send), write)

    def _rehearse(self, tally: Tally, record: tuple[Any, ...]) -> None:
        try:
            self.forward(*record)
        except Exception:
            # It will not come again.
            next(tally)
            raise


def fan_out(branches: Sequence[tuple[str, Receiver]], context: Context) -> Receiver:
    """One call that takes a record through each of these steps in turn, depth first."""
    writer = FunctionWriter(context, ("*record",))
    writer.line("pass")
    for number, (step, receiver) in enumerate(branches, 1):
        writer.step, branch = step, context.isolated(receiver) if number < len(branches) else receiver
        writer.line(f"{writer.bind(branch)}(*record)")
    return writer.finish()
