"""Draws load, lag and size over time, as an SVG."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.autoscale.load_step import TARGET_LAG, Sample

_WIDTH, _LEFT, _RIGHT = 760, 56, 16
_PANEL, _GAP = 90, 42
_BLUE, _ORANGE, _GREY = "#0b63c5", "#c2570c", "#57606a"


class _Line(NamedTuple):
    label: str
    colour: str
    values: Sequence[float]


def draw(samples: Sequence[Sample]) -> str:
    times, rates, lags, threads, instances, *_ = zip(*samples, strict=True)
    panels = [
        [_Line("Input, records/s", _BLUE, rates)],
        [_Line("Lag, seconds", _BLUE, lags), _Line("targetLag", _ORANGE, [TARGET_LAG] * len(times))],
        [_Line("Working threads", _BLUE, threads), _Line("Pods", _ORANGE, instances)],
    ]
    height = len(panels) * (_PANEL + _GAP) + _GAP

    def x_of(time: float) -> float:
        return round(_LEFT + (time - times[0]) / (times[-1] - times[0]) * (_WIDTH - _LEFT - _RIGHT), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        f'font-family="sans-serif" font-size="12" fill="{_GREY}">',
        "<title>Input, lag and size of an autoscaled app</title>",
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
    ]
    for number, lines in enumerate(panels, 1):
        parts += _panel(lines, [x_of(time) for time in times], bottom=number * (_PANEL + _GAP) - 10)
    parts += [
        f'<text x="{x_of(second)}" y="{height - 32}" text-anchor="middle">{second}</text>'
        for second in range(0, int(times[-1]), 30)
    ]
    parts.append(
        f'<text x="{_WIDTH / 2}" y="{height - 12}" text-anchor="middle">Seconds since the step</text>'
    )
    return "\n".join([*parts, "</svg>\n"])


def _panel(lines: list[_Line], xs: list[float], bottom: int) -> Iterator[str]:
    peak = max(max(line.values) for line in lines)
    step = 2 * 10 ** math.floor(math.log10(peak / 2))
    top = step * math.ceil(peak / step)
    for tick in (0, top / 2, top):
        y = bottom - tick / top * _PANEL
        yield f'<path d="M{_LEFT} {y}H{_WIDTH - _RIGHT}" stroke="#d8dee4"/>'
        yield f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{tick:g}</text>'
    for number, (label, colour, values) in enumerate(lines):
        points = " ".join(f"{x},{bottom - y / top * _PANEL:.1f}" for x, y in zip(xs, values, strict=True))
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
        yield f'<text x="{_LEFT + 130 * number}" y="{bottom - _PANEL - 10}" fill="{colour}">{label}</text>'
