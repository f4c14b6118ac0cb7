"""What `tail` says beside the records: who is heard, and what is missing."""

import time

from headrace._cli.inspecting.client import RefusedError
from headrace._cli.inspecting.survey import tell
from headrace._cli.inspecting.tail.polling import Round, Selection
from headrace._errors import HeadraceError
from headrace.model.inspection import Tail

_QUIET_S = 5


class Notices:
    def __init__(self, instances: list[str], selection: Selection) -> None:
        self._instances, self._selection = instances, selection
        self._faults: dict[str, str | None] = {}
        self._missed = 0
        self._told_missed_at = 0.0
        self._has_had_traces = self._has_told_quiet = False
        self.listening_since: float | None = None

    def note(self, answers: Round) -> None:
        """Raises if every instance has failed before any was heard, since waiting would not help."""
        tails = [each for each in answers.values() if isinstance(each, Tail)]
        earlier = self._faults
        self._faults = earlier | {name: _fault(answer) for name, answer in answers.items()}
        if self.listening_since is None:
            if not tails:
                if answers and self._faults.keys() >= set(self._instances):
                    name = max(answers, key=lambda each: isinstance(answers[each], RefusedError))
                    raise HeadraceError(f"{name}: {answers[name]}")
                return
            earlier, self.listening_since = {}, time.monotonic()
            tell(f"Listening for {self._subject()}.")
        for name, fault in self._faults.items():
            if fault and not earlier.get(name):
                tell(f"Records from {name} are missing: {fault}")
            elif earlier.get(name) and not fault:
                tell(f"{name} is heard again.")
        self._has_had_traces |= any(each.traces for each in tails)
        self._missed += sum(each.missed for each in tails)
        if time.monotonic() >= self._told_missed_at + _QUIET_S:
            self._tell_missed()
        if time.monotonic() >= self.listening_since + _QUIET_S:
            self._tell_quiet()

    def finish(self) -> None:
        self._tell_missed()
        if self.listening_since is not None:
            self._tell_quiet()

    def _subject(self) -> str:
        step, key, rate = self._selection.step, self._selection.key, self._selection.rate
        which = "a sample of the records" if key is None else f"the key {key}"
        where = "" if step is None else f" at {step}" if key is None else f" from {step} on"
        return f"{which}{where}, at most {rate} a second for each thread"

    def _tell_missed(self) -> None:
        if self._missed:
            tell(f"{self._missed} traces of this key were left out, to keep within --rate.")
            self._missed, self._told_missed_at = 0, time.monotonic()

    def _tell_quiet(self) -> None:
        if self._has_had_traces or self._has_told_quiet:
            return
        self._has_told_quiet = True
        is_text = self._selection.key is not None and not self._selection.key_type
        hint = " For a key that is a JSON object or list, use --key-type json." if is_text else ""
        tell(f"No such record has come so far. `headrace top` shows which steps get records.{hint}")


def _fault(answer: Tail | HeadraceError) -> str | None:
    return "; ".join(answer.silent) or None if isinstance(answer, Tail) else str(answer)
