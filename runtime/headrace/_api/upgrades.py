"""The version of a store's values, and how older ones are brought up to it."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import Function, Signatures, as_function

UpgradeFunction = Callable[..., Any]
"""Takes (value), (value, version) or (key, value, version), with the version that the value has."""
HIGHEST_VERSION = 10_000

_UPGRADE: Signatures = (("value",), ("value", "version"), ("key", "value", "version"))


@dataclass(frozen=True)
class Shape:
    """Of a store whose version is above 1. A store with no version is at 1."""

    version: int
    upgrade: Function | None

    @property
    def oldest(self) -> int:
        """The first version that it can read. An upgrade that cannot tell versions apart knows only one."""
        if self.upgrade is None:
            return self.version
        reads = self.upgrade.reads
        return 1 if reads("version") or not (reads("value") or reads("acc")) else self.version - 1


def checked_shape(version: object, upgrade: object) -> Shape | None:
    if version is not None and not (type(version) is int and 1 <= version <= HIGHEST_VERSION):
        raise ValueError(f"version must be a whole number from 1 to {HIGHEST_VERSION}, not {version!r:.60}")
    if not isinstance(version, int) or version == 1:
        if upgrade is not None:
            raise ValueError("upgrade needs a version of 2 or more, since a store with no version is at 1")
        return None
    if isinstance(upgrade, Expression) and not upgrade.variables and isinstance(upgrade.tree, ast.Name):
        raise ValueError(f"upgrade gives the new value, so call the function: {upgrade.source}(value)")
    return Shape(version, None if upgrade is None else as_function(upgrade, _UPGRADE))
