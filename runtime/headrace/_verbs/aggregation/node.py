"""The node of count, reduce, aggregate and topN, with a window or without."""

from dataclasses import dataclass

from headrace._api.folds import Fold
from headrace._api.user_code.functions import Function
from headrace._api.windows import Window
from headrace._compile.graph.nodes import Stateful
from headrace.model.durations import format_duration
from headrace.model.signatures import FIELD, FIELDS_WITH_ROWS, Traits

_MERGEABLE = ("count", "fields", "topN")
_ORDERED_FIELDS = ("first", "last")
_EXTREMES = ("min", "max", "minBy", "maxBy")


@dataclass(frozen=True, kw_only=True)
class Aggregate(Stateful):
    fold: Fold
    window: Window | None = None
    final_only: bool = False
    retracts: bool = False
    """Whether it reads a Regroup."""

    stored_as = "aggregation"
    folds = True

    def functions(self) -> list[Function]:
        return self.fold.functions()

    @property
    def follows_time(self) -> bool:
        if self.window is None:
            return self.ttl is not None
        return self.window.grace is not None or self.window.type == "count"

    @property
    def sees_order(self) -> bool:
        return self.follows_time or not (self.retracts or self.fold.kind in ("count", "fields", "topN"))

    @property
    def folds_in_any_order(self) -> bool:
        """Whether accumulators of any share of its records can be merged, given their distinct values."""
        fold = self.fold
        if self.retracts or fold.kind not in _MERGEABLE:
            return False
        return not any(field.kind in _ORDERED_FIELDS for _, field in fold.fields)

    @property
    def has_panes(self) -> bool:
        """Whether time can be cut into spans whose records are all in the same windows."""
        window = self.window
        if window is None or window.type not in ("tumbling", "hopping"):
            return False
        return window.advance == window.size or window.time_zone is None

    @property
    def shares_panes(self) -> bool:
        """Records of equal time are in one pane, so `first` and `last` keep their order too."""
        overlaps = self.window is not None and self.window.advance < self.window.size
        return overlaps and self.has_panes and self.fold.kind in _MERGEABLE and not self.has_members

    @property
    def combines(self) -> bool:
        # Below the topic a key has been through its serde, and a record has another offset.
        reads_place = any(f.reads("key") or f.reads("context") for f in self.fold.functions())
        if reads_place or not self.folds_in_any_order:
            return False
        if self.window is None:
            # With a ttl, a group may end between two of the records that would be combined.
            return self.ttl is None and not self.has_members
        # Stream time is set by other senders' records, so no sender can tell which of its own are late.
        knows_lateness = self.window.grace is None or self.delay is not None
        return self.has_panes and knows_lateness and self.late_topic is None

    @property
    def gives_only_final_results(self) -> bool:
        return self.final_only

    @property
    def keeps_values(self) -> bool:
        slides = self.window is not None and self.window.type == "sliding"
        return slides or self.fold.kind in ("reduce", "topN") or self.late_topic is not None

    @property
    def stores_its_input(self) -> bool:
        return self.fold.kind == "reduce"

    @property
    def takes_rows_back(self) -> bool:
        return self.retracts

    @property
    def keeps_rows_whole(self) -> bool:
        return self.fold.top is not None

    @property
    def has_members(self) -> bool:
        """Whether a group has distinct or ranked values in rows of their own."""
        return bool(self._fields_with_members) or (self.retracts and self.fold.top is not None)

    @property
    def _fields_with_members(self) -> list[str]:
        kinds = ("countDistinct", *(_EXTREMES if self.retracts else ()))
        return sorted(name for name, field in self.fold.fields if field.kind in kinds)

    @property
    def row_traits(self) -> Traits:
        top, with_members = self.fold.top, self._fields_with_members
        return {
            **_window_traits(self.window),
            "input": "table" if self.retracts else "stream",
            "fold": self.fold.kind,
            **{FIELD + name: field.kind for name, field in sorted(self.fold.fields)},
            **({"limit": top.limit, "order": top.order} if top else {}),
            # Such rows are shared among windows, or counted down, so they must cover all records.
            **({FIELDS_WITH_ROWS: ", ".join(with_members)} if with_members else {}),
        }


def _window_traits(window: Window | None) -> Traits:
    if window is None:
        return {"window": "none"}
    match window.type:
        case "session":
            return {"window": "session", "gap": window.size}
        case "sliding":
            return {"window": "sliding", "size": window.size}
        case "count":
            return {"window": "count", "records": window.size, "advanceRecords": window.advance}
    kind = "tumbling" if window.advance == window.size else "hopping"
    # In one trait, since a trait that the stored signature lacks would be no conflict.
    kind += f" in {window.time_zone}" if window.time_zone else ""
    kind += f" offset by {format_duration(window.offset)}" if window.offset else ""
    return {"window": kind, "size": window.size, "advance": window.advance}
