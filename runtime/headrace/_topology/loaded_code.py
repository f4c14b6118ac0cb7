"""The checks of a YAML topology that need its spec.code to have run."""

from headrace._errors import InvalidTopologyError
from headrace._topology.async_functions import (
    refuse_async,
    refuse_async_names,
    refuse_async_processor,
)
from headrace._topology.draft import Draft
from headrace._topology.expressions import Expression
from headrace._topology.nodes import Process


def check_loaded_code(draft: Draft) -> None:
    for node in draft.nodes:
        refuse = refuse_async_processor if isinstance(node, Process) else refuse_async
        for function in node.functions():
            if isinstance(function, Expression) and function.may_mutate:
                try:
                    refuse_async_names(function.unawaited_names(), draft.namespace, refuse)
                except ValueError as error:
                    raise InvalidTopologyError(f"{node.step}: {error}") from None
