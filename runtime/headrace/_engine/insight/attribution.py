"""Which step a stack is working for. Steps call each other, so it is the innermost that says."""

from collections.abc import Callable, Mapping
from types import CodeType, FrameType
from typing import Any

from headrace._engine.insight import listener, state_changes
from headrace._engine.insight.tap import Tap
from headrace._engine.task import Task
from headrace._engine.timekeeper import Timekeeper
from headrace._meters import shown
from headrace._meters.code import step_at
from headrace._state import recording
from headrace._verbs.kit.context import Context

NO_STEP = "other"
"""For the work of showing records to a listener, which must not make a step look slow."""
_FOR_LISTENERS = {module.__file__ for module in (listener, state_changes, recording, shown)}

_Reader = Callable[[Mapping[str, Any], FrameType | None], str | None]
"""Takes a frame's variables, and the frame that it has called."""


def step_of(frame: FrameType, called: FrameType | None) -> str | None:
    """The label, if this frame says. It may be a frame of another Python thread."""
    if frame.f_code.co_filename in _FOR_LISTENERS or (called is None and _is_a_tap(frame.f_code)):
        return NO_STEP
    if (read := _READERS.get(id(frame.f_code))) is not None:
        return read(frame.f_locals, called)
    # A function that has only just been called was not reached by the time that has passed.
    if called is None and frame.f_lineno == frame.f_code.co_firstlineno and frame.f_code.co_name[0] != "<":
        return None
    return step_at(frame.f_code.co_filename, frame.f_lineno or 1)


def _is_a_tap(code: CodeType) -> bool:
    return code.co_qualname.startswith(f"{Tap.__name__}.")


def _step_in(variable: str) -> _Reader:
    return lambda variables, _: getattr(variables.get(variable), "step", None)


def _decoding(variables: Mapping[str, Any], _called: FrameType | None) -> str | None:
    return str(variables["self"].inputs[variables["topic"]].node.step)


def _taking(variables: Mapping[str, Any], _called: FrameType | None) -> str | None:
    node = variables["run"][0].node
    return None if node is None else str(node.step)


# These loops serve many steps, and marking each turn would cost every record some time.
_LOOPS: dict[CodeType, _Reader] = {
    Task.add.__code__: _decoding,
    Task._process_run.__code__: _taking,
    Task.tick.__code__: _step_in("processor"),
    Task.flush.__code__: _step_in("processor"),
    Timekeeper.work.__code__: _step_in("processor"),
    Context.recover.__code__: _step_in("error"),
}
_READERS = {id(code): read for code, read in _LOOPS.items()}
