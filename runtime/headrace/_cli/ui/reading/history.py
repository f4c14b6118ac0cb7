"""The latest values of some figures."""

import math
from array import array
from statistics import fmean
from typing import Literal

from msgspec.structs import replace

from headrace._cli.ui.views import AppRow, History, Series

_APP_POINTS = 720
_SPARKLINE_POINTS = 30
_FEWEST_FOR_A_TREND = 6


class Timeline:
    """Packed, since a fleet has hundreds. One thread adds, and any may read."""

    def __init__(self, figures: int, points: int) -> None:
        self._width = figures + 1
        self._most = points * self._width
        self._values = array("d")

    def add(self, at: float, *figures: float | None) -> None:
        point = array("d", (at, *(math.nan if each is None else each for each in figures)))
        self._values = (self._values + point)[-self._most :]

    def read(self, points: int = 0) -> tuple[list[float], list[Series]]:
        """The times, and each figure's values. With 0, all of them."""
        values = self._values[-points * self._width :]
        times, *columns = (values[column :: self._width] for column in range(self._width))
        return list(times), [[None if math.isnan(each) else each for each in column] for column in columns]


class AppHistory:
    def __init__(self) -> None:
        self._timeline = Timeline(4, _APP_POINTS)

    def add(self, at: float, row: AppRow | None) -> None:
        """Without a row, it leaves a gap."""
        figures = (row.lag, row.seconds_behind, row.rate, row.threads) if row else (None,) * 4
        self._timeline.add(at, *figures)

    def view(self) -> History:
        times, (lag, behind, rate, threads) = self._timeline.read()
        return History(times=times, lag=lag, seconds_behind=behind, rate=rate, threads=threads)

    def with_trend(self, row: AppRow) -> AppRow:
        _, (lags, _, rates, _) = self._timeline.read(_SPARKLINE_POINTS)
        return replace(row, lags=lags, rates=rates, trend=None if row.lag is None else _trend(lags, row.rate))


def _trend(lags: Series, rate: float | None) -> Literal["rising", "falling", "steady"] | None:
    if len(known := [each for each in lags if each is not None]) < _FEWEST_FOR_A_TREND:
        return None
    third = len(known) // 3
    before, after = fmean(known[:third]), fmean(known[-third:])
    # About a second's records are always on their way.
    if abs(after - before) <= max(10, rate or 0, 0.05 * before):
        return "steady"
    return "rising" if after > before else "falling"
