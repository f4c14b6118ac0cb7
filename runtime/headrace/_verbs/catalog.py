"""Finds every verb. Importing a verb's modules also registers what runs its nodes."""

import importlib
import pkgutil

from headrace import _verbs
from headrace._verbs.kit.verb import Verb

_MODULES = [
    importlib.import_module(each.name)
    for each in pkgutil.walk_packages(_verbs.__path__, "headrace._verbs.")
    if each.name != __name__
]
_FOUND: list[Verb] = [verb for module in _MODULES for verb in getattr(module, "VERBS", ())]

CATALOG = {verb.name: verb for verb in sorted(_FOUND, key=lambda verb: (not verb.is_source, verb.name))}
