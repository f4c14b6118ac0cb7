"""Numbers as spreadsheets write them, with a point or a comma for decimals."""

import re
from collections.abc import Iterable

from headrace._serdes.values.digits import read_float

_SPACES = " '\u00a0\u202f\u2019"


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = f"[1-9][0-9]{{0,2}}(?P<mark>[{grouping}{_SPACES}])[0-9]{{3}}((?P=mark)[0-9]{{3}}){{0,5}}"
    # A leading zero marks a code, such as a postcode, which must keep its digits.
    whole = "0|[1-9][0-9]{0,99}|" + grouped
    return re.compile(
        rf"[-+\u2212]?({whole}|(?=[{decimal}][0-9]))(?P<rest>([{decimal}][0-9]+)?([eE][-+]?[0-9]{{1,3}})?)"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_NO_WHOLE_PART = re.compile(r"^(-?)\.")
_PLAIN = {
    decimal: str.maketrans({**dict.fromkeys(grouping + _SPACES), decimal: ".", "\u2212": "-"})
    for decimal, grouping in (".,", ",.")
}


def read_number(cell: str, decimal_mark: str) -> int | float | None:
    found = _PATTERNS[decimal_mark].fullmatch(cell)
    if found is None:
        return None
    plain = cell.translate(_PLAIN[decimal_mark])
    if not found["rest"]:
        return int(plain)
    # JSON has no plus sign, and needs a digit before the point.
    return read_float(_NO_WHOLE_PART.sub(r"\g<1>0.", plain.removeprefix("+")))


def decimal_marks(cell: str) -> set[str]:
    """The marks with which a cell is a number. 1,234 has both, and 1,5 only one."""
    return {mark for mark in _PATTERNS if read_number(cell, mark) is not None}


def shown_decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some of the cells need. With cells that need each, the point."""
    needed = {marks.pop() for marks in map(decimal_marks, cells) if len(marks) == 1}
    return max(needed, default=None)
