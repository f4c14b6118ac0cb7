"""Which stores a query can read."""

from http import HTTPStatus

from headrace._compile.plan.plan import Plan
from headrace._instance.queries.messages import Query, RefusedError, bad_query
from headrace._verbs.kit.layouts import Layout, layout_of, table_entries


def layouts(plan: Plan) -> dict[str, Layout]:
    """Of the stores that can be read. The others hold only a step's own bookkeeping."""
    found = {source.store: Layout("global", table_entries) for source in plan.global_sources}
    return found | {
        name: layout for name, node in plan.written.stores.items() if (layout := layout_of(node, name))
    }


def layout_for(query: Query, known: dict[str, Layout]) -> Layout:
    if (layout := known.get(query.store)) is None:
        choice = ", ".join(sorted(known)) or "none"
        message = f"there is no store {query.store!r:.120} that can be read; the app has {choice}"
        raise RefusedError(HTTPStatus.NOT_FOUND, "UnknownStore", message)
    if not layout.has_times and (query.since, query.until) != (None, None):
        raise bad_query(f"the store {query.store!r} has no windows of time, so since and until do not apply")
    return layout
