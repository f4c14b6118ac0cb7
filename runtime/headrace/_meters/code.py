"""Whose code a frame runs: a step's generated function, the user's own, or a library's."""

import functools
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeVar

from headrace._meters.shown import encodable

F = TypeVar("F", bound=Callable[..., Any])

INLINE_FILE = "<spec.code>"
_OURS = f"{Path(__file__).parents[1]}/"
_LIBRARIES = (_OURS, "<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))

_files: dict[tuple[str | None, ...], str] = {}
_steps_by_file: dict[str, tuple[str | None, ...]] = {}


def file_for(steps: Sequence[str | None]) -> str:
    """The file name of generated code whose lines work for these steps. The last stands for all the rest."""
    name = _files.setdefault(tuple(steps), f"<topology {len(_files)}>")
    _steps_by_file[name] = tuple(steps)
    return name


def step_at(file: str, line: int) -> str | None:
    steps = _steps_by_file.get(file)
    return steps[min(line, len(steps)) - 1] if steps else None


def is_generated(file: str) -> bool:
    return file in _steps_by_file


def working_for(step: str | None, function: F) -> F:
    """Marks a closure, so that the time of all that it calls is the step's."""
    function.__code__ = _marked(function.__code__, step)
    return function


@functools.lru_cache(maxsize=2048)
def _marked(code: CodeType, step: str | None) -> CodeType:
    return code.replace(co_filename=file_for([step]))


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OURS)


def is_users(frame: FrameType, packages: frozenset[str]) -> bool:
    """`packages` are those that built the topology. They may be installed among the libraries."""
    file = frame.f_code.co_filename
    if file.startswith("<"):
        return file == INLINE_FILE
    return package_of(frame) in packages or not (file.startswith(_LIBRARIES) or "/site-packages/" in file)


def line_name(file: str, line: int) -> str:
    return encodable(f"{Path(file).name}:{line}")


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def calling_frame() -> FrameType | None:
    """The innermost frame of the caller's stack that is not Headrace's, or that of a `with` of its."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and (is_ours(frame) or package_of(frame) == "contextlib"):
        frame = frame.f_back
    return frame
