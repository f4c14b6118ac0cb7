"""Ratios with their spreads, as an SVG chart."""

import math
from collections.abc import Iterable
from html import escape
from itertools import groupby
from operator import itemgetter

Bar = tuple[str, str, float, float, float]
"""A group, a label, a ratio, and the least and the most that the ratio was."""

_ABOVE, _UNDECIDED, _BELOW, _INK = "#5aa9e6", "#c4c9d1", "#f2a65a", "#1f2328"
_LEGEND = ((_ABOVE, "always above 1"), (_UNDECIDED, "the range includes 1"), (_BELOW, "always below 1"))
_MARGIN, _LETTER, _ROW, _PLOT, _FIGURES = 14, 8, 22, 380, 200


def ratio_chart(title: str, bars: Iterable[Bar]) -> str:
    """Horizontal bars with whiskers, on one scale from 0. Neighbours of one group share its heading."""
    bars = list(bars)
    labels_end = 2 * _MARGIN + _LETTER * sum(max((len(bar[n]) for bar in bars), default=0) for n in (0, 1))
    left = labels_end + 8
    scale = _PLOT / max([1.0, *(bar[4] for bar in bars)])
    width = max(left + _PLOT + _FIGURES, 2 * _MARGIN + math.ceil(len(title) * _LETTER))
    shapes = [_text(_MARGIN, 26, title, 'font-weight="bold"')]
    top = y = 44
    for group, members in groupby(bars, itemgetter(0)):
        shapes.append(_text(_MARGIN, y + 12, group, 'font-weight="bold"'))
        for _, label, ratio, low, high in members:
            shapes.append(_text(labels_end, y + 12, label, 'text-anchor="end"'))
            shapes += _bar(left, y, scale, ratio, low, high)
            y += _ROW
        y += _ROW // 2
    one = left + scale
    shapes += [_line(one, top - 6, one, y - 6), _text(one, y + 8, "1", 'text-anchor="middle"')]
    shapes += _legend(y + 22)
    size = f'width="{width}" height="{y + 48}"'
    header = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {y + 48}" '
        f'font-family="sans-serif" font-size="13" fill="{_INK}">'
    )
    # With a background of its own, the chart reads the same on a dark page.
    background = f'<rect {size} rx="6" fill="white"/>'
    return "\n".join([header, f"<title>{escape(title)}</title>", background, *shapes, "</svg>\n"])


def _bar(left: int, y: int, scale: float, ratio: float, low: float, high: float) -> list[str]:
    colour = _ABOVE if low > 1 else _BELOW if high < 1 else _UNDECIDED
    shapes = [f'<rect x="{left}" y="{y}" width="{ratio * scale:.1f}" height="16" fill="{colour}"/>']
    figures = f"{ratio:.2f}"
    if low < high:
        start, end = left + low * scale, left + high * scale
        shapes += [_line(start, y + 8, end, y + 8), *(_line(x, y + 4, x, y + 12) for x in (start, end))]
        figures += f" ({low:.2f} to {high:.2f})"
    return [*shapes, _text(left + _PLOT + 12, y + 12, figures)]


def _legend(y: int) -> list[str]:
    shapes, x = [], _MARGIN
    for colour, meaning in _LEGEND:
        shapes.append(f'<rect x="{x}" y="{y}" width="12" height="12" fill="{colour}"/>')
        shapes.append(_text(x + 18, y + 11, meaning))
        x += 30 + _LETTER * len(meaning)
    return shapes


def _line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1}" x2="{x2:.1f}" y2="{y2}" stroke="{_INK}"/>'


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}'.rstrip() + f">{escape(words)}</text>"
