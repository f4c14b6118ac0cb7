"""Gets a topology from a Python file, or from a running script, to the processes that are its threads."""

import dataclasses
import importlib.util
import pickle
import sys
import types
from enum import Enum
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from headrace._api.dsl.topology import Topology
from headrace._errors import InvalidTopologyError

_USUAL_NAME = "topology"


def topology_in_file(path: Path, name: str) -> Any:
    """With no name, it is the one called `topology`, or the only one."""
    if (module := sys.modules.get(path.stem)) is None:
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        sys.modules[path.stem] = module
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[path.stem]
            raise
    elif getattr(module, "__file__", None) != str(path):
        raise InvalidTopologyError(
            f"Python already has a module named {path.stem}: give the file another name"
        )
    if name or hasattr(module, _USUAL_NAME):
        return getattr(module, name or _USUAL_NAME)
    found = {id(each): (name, each) for name, each in vars(module).items() if isinstance(each, Topology)}
    if len(found) != 1:
        has = " and ".join(name for name, _ in found.values()) or "no headrace.Topology at its top"
        raise InvalidTopologyError(
            f"it has {has}: name a topology, or a function that gives one, as {path.name}:NAME"
        )
    return found.popitem()[1][1]


def script_name() -> str | None:
    """None in a notebook."""
    file = getattr(sys.modules["__main__"], "__file__", None)
    return Path(file).stem if file and file.endswith(".py") else None


def pickled(topology: Topology) -> bytes:
    """Importing a script again would repeat all that it does, so its functions go as they are."""
    import cloudpickle

    classes = [each for each in vars(sys.modules["__main__"]).values() if _may_be_stored(each)]
    try:
        return bytes(cloudpickle.dumps((topology, script_name(), classes)))
    except Exception as error:
        raise InvalidTopologyError(
            "each thread is a process, and the topology's functions use something that cannot be sent there "
            f"({error}). Make it in a step's `open`, or in a module that you import, or use "
            "`headrace run FILE.py`"
        ) from None


def topology_in_pickle(path: Path) -> Any:
    topology, name, classes = pickle.loads(path.read_bytes())
    # Stored objects name their module, which must be the same under `headrace run` and on a cluster.
    module = sys.modules.setdefault(name or "__main__", types.ModuleType(name or ""))
    for kind in classes:
        kind.__module__ = name or "__main__"
        setattr(module, kind.__name__, kind)
    return topology


def _may_be_stored(kind: object) -> bool:
    if not isinstance(kind, type) or kind.__module__ != "__main__":
        return False
    return dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel | Enum | tuple)
