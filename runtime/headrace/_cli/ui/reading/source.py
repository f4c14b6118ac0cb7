"""What the views need of an app, wherever it runs."""

from dataclasses import dataclass, field
from typing import Protocol

from headrace._cli.ui.reading.watch import Watch
from headrace._cli.ui.views import AppRow, Condition, Fleet, History, Mark, Notice


@dataclass(frozen=True)
class AppState:
    row: AppRow
    history: History
    watch: Watch
    conditions: list[Condition]
    letters_command: str | None
    """That lists its dead letters. None where there is no broker to keep them."""
    marks: list[Mark] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class Source(Protocol):
    """Both answer at once, from memory."""

    def fleet(self) -> Fleet: ...

    def app(self, app_id: str) -> AppState:
        """Raises Refused if there is none."""
