"""A flame graph as one SVG file with no script. Steps are its roots, and it grows downwards."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import get_args

from headrace._cli.inspecting.profile.samples import BESIDE, Samples, where
from headrace._instance.logs import printable
from headrace.model.inspection import Activity, Frame

_WIDTH, _MARGIN, _ROW, _LETTER = 1400, 10, 18, 7.3
_NARROWEST = 0.5
_DEEPEST = 200
_LEGEND = (
    "Width is time. Blue: steps. Orange: your code. Grey: Headrace and libraries. Point at a box for more."
)
_STYLE = """
text { font: 12px monospace; fill: #1c2128; pointer-events: none }
rect { fill: #dfe3e8; stroke: #fff }
.page { fill: #fff } .step { fill: #9cc7f5 } .activity { fill: #bcc4ce } .users { fill: #ffb866 }
g:hover rect { stroke: #1c2128 }
"""


@dataclass
class _Box:
    seconds: float = 0
    children: dict[str | Frame, "_Box"] = field(default_factory=dict)


def as_svg(samples: Samples, heading: list[str]) -> str:
    root = _tree(samples)
    scale = (_WIDTH - 2 * _MARGIN) / sum(samples.doings.values())
    notes = [*heading, _LEGEND]
    placed = list(_placed(root, _MARGIN, len(notes) + 1, scale))
    height = (max((row for *_, row in placed), default=len(notes)) + 1) * _ROW + _MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}">',
            f'<style>{_STYLE}</style><rect class="page" width="100%" height="100%"/>',
            *(_text(_MARGIN, row, note) for row, note in enumerate(notes)),
            *(
                _drawn(what, seconds / samples.whole, x, row, seconds * scale)
                for what, seconds, x, row in placed
            ),
            "</svg>\n",
        ]
    )


def _tree(samples: Samples) -> _Box:
    root = _Box()
    for (doing, frames), seconds in samples.stacks.items():
        box = root
        path: list[str | Frame] = [doing, *frames[:_DEEPEST]]
        for what in path:
            box = box.children.setdefault(what, _Box())
            box.seconds += seconds
    return root


def _placed(
    parent: _Box, x: float, row: int, scale: float
) -> Iterator[tuple[str | Frame, float, float, int]]:
    for what, box in sorted(parent.children.items(), key=lambda item: -item[1].seconds):
        if box.seconds * scale >= _NARROWEST:
            yield what, box.seconds, x, row
            yield from _placed(box, x, row + 1, scale)
        x += box.seconds * scale


def _drawn(what: str | Frame, share: float, x: float, row: int, width: float) -> str:
    if isinstance(what, Frame):
        kind, name = (
            "users" if what.is_users else "library",
            f"{where(what)} {(what.text or '').strip()}".strip(),
        )
    else:
        kind, name = "activity" if what in (*get_args(Activity), BESIDE) else "step", what
    name, room = printable(name), int((width - 6) / _LETTER)
    label = name if len(name) <= room else name[: room - 1] + "…"
    return (
        f"<g><title>{escape(name)}: {share:.1%}</title>"
        f'<rect class="{kind}" x="{x:.1f}" y="{row * _ROW}" width="{width:.1f}" height="{_ROW}"/>'
        f"{_text(x + 3, row, label) if room >= 3 else ''}</g>"
    )


def _text(x: float, row: int, text: str) -> str:
    return f'<text x="{x:.1f}" y="{row * _ROW + 13}">{escape(printable(text))}</text>'
