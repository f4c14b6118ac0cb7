"""Users' classes as plain data, for the codec. This is a stored format: see docs/formats.md.

Unlike pickle, reading imports nothing and calls nothing that the data names, but for an Enum's lookup and
the defaults of fields.
"""

import dataclasses
import functools
import sys
from enum import Enum
from typing import Any

from pydantic import BaseModel

from headrace._errors import StateUnreadableError

_PROTOBUF = "protobuf"


def is_protobuf(kind: type) -> bool:
    # If the library is not loaded, there is no such class.
    module = sys.modules.get("google.protobuf.message")
    return module is not None and issubclass(kind, module.Message)


def take_apart(data: Any) -> list[Any]:
    """Raises TypeError for an object that could not be put together again."""
    kind: Any = type(data)
    if isinstance(data, BaseModel):
        return [_name(kind), [dict(data), sorted(data.model_fields_set)]]
    if isinstance(data, Enum):
        return [_name(kind), data.value]
    if dataclasses.is_dataclass(data) and not isinstance(data, type):
        return [_name(kind), {field.name: getattr(data, field.name) for field in dataclasses.fields(data)}]
    if isinstance(data, tuple) and hasattr(data, "_asdict"):
        return [_name(kind), data._asdict()]
    if is_protobuf(kind):
        return [f"{_PROTOBUF}:{data.DESCRIPTOR.full_name}", data.SerializeToString(deterministic=True)]
    raise TypeError(
        f"a {kind.__name__} cannot be stored or repartitioned: use plain data such as dict, list, tuple, "
        "set, str, bytes, numbers and dates, or a dataclass or a pydantic model of those"
    )


def put_together(parts: list[Any]) -> Any:
    name, content = parts
    try:
        if name.startswith(f"{_PROTOBUF}:") and isinstance(content, bytes):
            return _message_class(name.partition(":")[2]).FromString(content)
        return _build(_find(name), content)
    except (LookupError, TypeError, ValueError) as error:
        raise StateUnreadableError(f"a stored {name} does not fit the app's code: {error.args[0]}") from None


def put_together_if_unchanged(parts: list[Any]) -> Any:
    """An object whose class has gone, or has other fields now, is given as what it held, with none lost."""
    name, content = parts
    if name.startswith(f"{_PROTOBUF}:"):
        return put_together(parts)
    kind = _find(name)
    if kind is not None and issubclass(kind, Enum):
        return next((member for member in kind if member.value == content), content)
    is_model = type(content) is list and [*map(type, content)] == [dict, list]
    held = content[0] if is_model else content
    return put_together(parts) if type(held) is dict and held.keys() == _fields_of(kind, is_model) else held


def _fields_of(kind: Any, as_model: bool) -> set[str] | None:
    if kind is None or issubclass(kind, BaseModel) != as_model:
        return None
    if dataclasses.is_dataclass(kind):
        return {field.name for field in dataclasses.fields(kind)}
    return set(getattr(kind, "model_fields" if as_model else "_fields", ()))


@functools.lru_cache(maxsize=1024)
def _name(kind: type) -> str:
    name = f"{_public(kind.__module__)}:{kind.__qualname__}"
    if _find(name) is None:
        raise TypeError(f"a {kind.__name__} cannot be stored or repartitioned: define it at a module's top")
    return name


def _public(module: str) -> str:
    """Headrace's own classes, such as Record, keep their names however its modules move."""
    return "headrace" if module.startswith("headrace._") else module


def _find(name: str) -> type | None:
    module, _, path = name.partition(":")
    found = functools.reduce(
        lambda at, part: getattr(at, part, None), path.split("."), sys.modules.get(_public(module))
    )
    return found if isinstance(found, type) else None


def _build(kind: Any, content: Any) -> Any:
    if kind is None:
        raise LookupError("no such class is loaded. If it has moved, keep the old name as an alias")
    if issubclass(kind, BaseModel):
        return _build_model(kind, *content)
    if issubclass(kind, Enum):
        return kind(content)
    if dataclasses.is_dataclass(kind):
        return _build_dataclass(kind, content)
    if issubclass(kind, tuple) and (fields := getattr(kind, "_fields", None)):
        return kind(**{name: content[name] for name in fields if name in content})
    raise TypeError("it is no longer a dataclass, a model, an enum or a named tuple")


# Neither is validated or initialised again, since a value must come back as it went in.
def _build_model(kind: type[BaseModel], values: dict[str, Any], given: list[str]) -> BaseModel:
    for name, field in kind.model_fields.items():
        if name not in values and field.is_required():
            raise _needs_default(name)
    return kind.model_construct(set(given), **values)


def _build_dataclass(kind: Any, values: dict[str, Any]) -> Any:
    built = object.__new__(kind)
    for field in dataclasses.fields(kind):
        if field.name in values:
            value = values[field.name]
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        elif (value := field.default) is dataclasses.MISSING:
            raise _needs_default(field.name)
        object.__setattr__(built, field.name, value)
    return built


def _needs_default(field: str) -> TypeError:
    return TypeError(f"the new field {field} needs a default")


def _message_class(name: str) -> Any:
    from google.protobuf import descriptor_pool, message_factory

    return message_factory.GetMessageClass(descriptor_pool.Default().FindMessageTypeByName(name))
