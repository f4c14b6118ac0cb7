"""topN. It is an aggregation whose accumulator is one ranking, so windows treat it like any other."""

from typing import Any

from pydantic import Field

from headrace._api.folds import MOST_RANKED, Order
from headrace._verbs.aggregation.verb import CountOptions, aggregation
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Expr


class TopNOptions(CountOptions):
    by: Expr
    """Expression for a value's rank: a number, text or a time, or a list of those to break ties."""
    limit: int = Field(ge=1, le=MOST_RANKED)
    """How many values each key's list has at most."""
    order: Order = "descending"
    """descending puts the largest first, and ascending the smallest."""


def _arguments(scope: Scope, options: TopNOptions) -> dict[str, Any]:
    return {"by": scope.expression(options.by), "limit": options.limit, "order": options.order}


VERBS = [
    Verb(
        "topN",
        TopNOptions,
        aggregation("top_n", _arguments),
        "Keeps the best values of each group, as a table of lists.",
    )
]
