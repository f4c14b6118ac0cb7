"""How much memory a StreamApp gives each of its instances."""

from headrace.model.app import StreamAppSpec
from headrace.model.workload import parse_quantity


def memory_limit(spec: StreamAppSpec) -> int | None:
    """The container's limit, or with none its request."""
    given = spec.resources and {**(spec.resources.requests or {}), **(spec.resources.limits or {})}
    if not given or "memory" not in given:
        return None
    return int(parse_quantity(given["memory"]))
