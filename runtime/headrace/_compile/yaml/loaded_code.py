"""The checks of a YAML topology that need its spec.code to have run."""

from headrace._api.user_code.async_functions import (
    named_objects,
    refuse_async,
    refuse_async_processor,
)
from headrace._api.user_code.expressions import Expression
from headrace._compile.graph.draft import Draft
from headrace._compile.graph.nodes import Call
from headrace._errors import InvalidTopologyError


def check_loaded_code(draft: Draft) -> None:
    for node in (node for node in draft.nodes if not isinstance(node, Call)):
        refuse = refuse_async_processor if node.runs_a_processor else refuse_async
        for function in node.functions():
            if isinstance(function, Expression) and function.may_mutate:
                try:
                    for found in named_objects(function.unawaited_names(), draft.namespace):
                        refuse(found)
                except ValueError as error:
                    raise InvalidTopologyError(f"{node.step}: {error}") from None
