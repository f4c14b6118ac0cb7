"""The one look of the screen's tables."""

from collections.abc import Iterable, Sequence

from rich.table import Column, Table
from rich.text import Text

from headrace._instance.logs import printable


def table_of(names: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """`names` and `figures` are the titles of the columns."""
    table = Table(
        # Only names give way when the terminal is narrow.
        Column(names[0], overflow="ellipsis"),
        *(Column(title, no_wrap=True) for title in names[1:]),
        *(Column(title, justify="right", no_wrap=True) for title in figures),
        box=None,
        pad_edge=False,
        collapse_padding=True,
        padding=(0, 0, 0, 2),
    )
    for cells in rows:
        table.add_row(*(Text(printable(cell), no_wrap=True) for cell in cells))
    return table
