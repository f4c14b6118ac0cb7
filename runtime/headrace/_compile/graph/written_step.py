"""A step as its user wrote it."""

from dataclasses import dataclass
from itertools import islice

from headrace._meters.code import calling_frame, package_of
from headrace.model.base import Model


@dataclass(frozen=True)
class Place:
    package: str
    file: str
    first_line: int
    last_line: int


@dataclass
class WrittenStep:
    number: int
    label: str
    verb: str
    name: str | None
    source: Place | Model | None
    """Where Python added it, or what the manifest says."""


def place_of_caller() -> Place | None:
    if (frame := calling_frame()) is None:
        return None
    first, last, _, _ = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    return Place(package_of(frame), frame.f_code.co_filename, first or frame.f_lineno, last or frame.f_lineno)
