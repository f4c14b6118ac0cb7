"""Runs a StreamApp's code or imports its entrypoint. The operator must never call this."""

import importlib
import linecache
import sys
import traceback
import types
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from headrace._api.dsl.topology import Topology
from headrace._api.user_code.expressions import MODULES
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._compile.yaml.from_steps import topology_from_steps
from headrace._compile.yaml.loaded_code import check_loaded_code
from headrace._compile.yaml.scripts import topology_in_file, topology_in_pickle
from headrace._errors import InvalidTopologyError
from headrace._meters.code import INLINE_FILE
from headrace.model.app import StreamApp, StreamAppSpec

is_importing = ContextVar("is_importing", default=False)


def load_plan(app: StreamApp) -> Plan:
    return Plan(load_topology(app.spec), Settings.of(app.application_id, app.spec))


def load_topology(spec: StreamAppSpec) -> Topology:
    if spec.entrypoint is not None:
        return _import_topology(spec.entrypoint)
    topology = topology_from_steps(spec.topology or (), spec.code)
    topology._draft.namespace = _run_code(spec.code or "")
    check_loaded_code(topology._draft)
    return topology


def _run_code(code: str) -> dict[str, Any]:
    # Dataclasses look their module up by name, and tracebacks their lines.
    module = sys.modules["headrace_code"] = types.ModuleType("headrace_code")
    linecache.cache[INLINE_FILE] = (len(code), None, code.splitlines(keepends=True), INLINE_FILE)
    namespace = vars(module)
    namespace.update({name: importlib.import_module(name) for name in MODULES})
    try:
        exec(compile(code, INLINE_FILE, "exec", dont_inherit=True), namespace)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = [frame.lineno for frame in frames if frame.filename == INLINE_FILE][-1]
        raise InvalidTopologyError(f"spec.code, line {line}: {type(error).__name__}: {error}") from error
    return namespace


def _import_topology(entrypoint: str) -> Topology:
    """A manifest names a module. The command and `Topology.run` name a file, by its absolute path."""
    module, _, name = entrypoint.rpartition(":")
    token = is_importing.set(True)
    try:
        if not (path := Path(module)).is_absolute():
            found = getattr(importlib.import_module(module), name)
        elif path.suffix == ".py":
            entrypoint, module = path.name, path.stem
            found = topology_in_file(path, name)
        else:
            entrypoint, found = "of the script", topology_in_pickle(path)
        topology = found() if callable(found) else found
    except InvalidTopologyError as error:
        raise InvalidTopologyError(f"entrypoint {entrypoint}: {error}{_line_in(module, error)}") from error
    except Exception as error:
        cause = f"{type(error).__name__}: {error}{_line_in(module, error)}"
        raise InvalidTopologyError(f"entrypoint {entrypoint}: {cause}") from error
    finally:
        is_importing.reset(token)
    if not isinstance(topology, Topology):
        raise InvalidTopologyError(
            f"entrypoint {entrypoint} is a {type(topology).__name__}, not a headrace.Topology"
        )
    return topology


def _line_in(module: str, error: Exception) -> str:
    """The last line of the user's package that led to the error."""
    places = [
        f" (at {frame.f_code.co_filename}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == module.partition(".")[0]
    ]
    return places[-1] if places else ""
