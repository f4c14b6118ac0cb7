"""Suggestions for misspelt names."""

import difflib
from collections.abc import Iterable
from itertools import islice

# Comparing takes quadratic time, and nobody misspells more than this.
_LONGEST = 250
_MOST_CANDIDATES = 1000


def closest(name: str, known: Iterable[str]) -> str | None:
    spellings = {each.casefold(): each for each in islice(known, _MOST_CANDIDATES) if len(each) <= _LONGEST}
    close = difflib.get_close_matches(name[:_LONGEST].casefold(), spellings, n=1)
    return spellings[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint to append to a message about a misspelt name, or nothing."""
    close = closest(name, known)
    return f" (did you mean {close!r}?)" if close else ""
