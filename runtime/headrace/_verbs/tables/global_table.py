"""globalTable. Each thread loads it, outside any task."""

from typing import Any

from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.sources import SourceOptions, source_arguments
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Name, TopicName


class GlobalTableOptions(SourceOptions):
    topic: TopicName
    """The topic to read."""
    store: Name
    """The name of the store that holds the rows."""


def _global_table(scope: Scope, options: GlobalTableOptions) -> Any:
    return scope.topology.global_table(options.topic, store=options.store, **source_arguments(scope, options))


VERBS = [
    Verb(
        "globalTable",
        GlobalTableOptions,
        _global_table,
        "Reads a whole topic into every thread before processing starts, for joins by any key.",
        is_source=True,
    )
]
