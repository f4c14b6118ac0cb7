"""A plan's steps as a person would want them listed, with their code."""

import ast
import contextlib
import inspect
import linecache
import textwrap
from collections.abc import Iterator

import yaml

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function
from headrace._compile.graph import nodes
from headrace._compile.graph.written_step import Place
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.step_map import MappedStep
from headrace._meters.code import INLINE_FILE, line_name
from headrace._meters.shown import encodable
from headrace.model.base import Model
from headrace.model.inspection import Step

_LONGEST_CODE = 8000


def described_steps(plan: Plan, with_code: bool) -> list[Step]:
    placed: dict[str, list[nodes.Node]] = {}
    for node in plan.graph:
        placed.setdefault(node.step, []).append(node)
    inline = _inline_definitions() if with_code else None
    return [_described(step, placed.get(step.written.label, []), plan, inline) for step in plan.steps]


def _described(step: MappedStep, placed: list[nodes.Node], plan: Plan, inline: dict[str, str] | None) -> Step:
    written, place = step.written, step.written.source
    writes = [node.topic for node in placed if isinstance(node, nodes.Sink)]
    writes += [node.name for node in placed if isinstance(node, nodes.Export)]
    writes += [node.late_topic for node in placed if isinstance(node, nodes.Stateful) and node.late_topic]
    stores = [name for node in step.nodes for name in node.store_names]
    stores += [node.store for node in placed if isinstance(node, nodes.GlobalSource)]
    return Step(
        step.id,
        written.label,
        written.number,
        written.verb,
        parents=[parent.id for parent in step.parents],
        includes=[each.label for each in step.included],
        aliases=[each.name for each in step.included if each.name],
        reads=[topic for node in placed if isinstance(node, nodes.Reader) for topic in node.topics],
        writes=writes,
        repartitions=[plan.repartition_topic(node) for node in placed if isinstance(node, nodes.Repartition)],
        stores=stores,
        waits_on_time=any(node.follows_time for node in placed),
        place=line_name(place.file, place.first_line) if isinstance(place, Place) else None,
        code=None if inline is None else _code(step, inline),
    )


def _code(step: MappedStep, inline: dict[str, str]) -> str | None:
    parts = sorted((*step.included, step.written), key=lambda each: each.number)
    own = "".join(dict.fromkeys(_text(each.source) for each in parts))
    functions = (function for node in step.nodes for function in node.functions())
    named = dict.fromkeys(source for function in functions for source in _sources(function, inline))
    code = encodable("\n".join([textwrap.dedent(own), *named]).strip("\n"))
    return (code if len(code) <= _LONGEST_CODE else f"{code[:_LONGEST_CODE]}…") or None


def _text(source: Place | Model | None) -> str:
    if isinstance(source, Place):
        return "".join(linecache.getlines(source.file)[source.first_line - 1 : source.last_line])
    if source is None:
        return ""
    written = source.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return yaml.safe_dump([written], sort_keys=False, allow_unicode=True, width=100)


def _sources(function: Function, inline: dict[str, str]) -> Iterator[str]:
    if isinstance(function, Expression):
        names = (node.id for node in ast.walk(function.tree) if isinstance(node, ast.Name))
        yield from (inline[name] for name in names if name in inline)
        return
    for found in _users_own(function.function):
        # A lambda is in the step's own lines. Built-ins, and code that was typed in, have no source.
        if getattr(found, "__name__", None) != "<lambda>":
            with contextlib.suppress(OSError, TypeError, SyntaxError):
                yield textwrap.dedent(inspect.getsource(found))  # type: ignore[arg-type]


def _users_own(function: object) -> Iterator[object]:
    """Headrace wraps some of the user's functions and classes in a closure of its own."""
    if not str(getattr(function, "__module__", "")).startswith("headrace."):
        yield function
    elif inspect.isfunction(function):
        for wrapped in inspect.getclosurevars(function).nonlocals.values():
            for each in wrapped.values() if isinstance(wrapped, dict) else [wrapped]:
                yield from _users_own(each) if callable(each) and each is not function else ()


def _inline_definitions() -> dict[str, str]:
    """The functions and classes of spec.code, by name."""
    lines = linecache.getlines(INLINE_FILE)
    return {
        node.name: "".join(lines[node.lineno - 1 : node.end_lineno])
        for node in ast.parse("".join(lines)).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    }
