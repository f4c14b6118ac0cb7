"""Merges spec.podTemplate over the generated pod, much as `kubectl patch` would."""

from typing import Any

_MERGE_KEYS = {
    "containers": "name",
    "env": "name",
    "ports": "containerPort",
    "volumeMounts": "mountPath",
    "volumes": "name",
}


def overlay(base: Any, patch: Any, field: str = "", keep_nulls: bool = False) -> Any:
    """Mappings merge, null removes a field, and the lists of _MERGE_KEYS merge item by item.

    Anything else replaces what was there, however malformed: the API server says best what is wrong.
    `keep_nulls` is for a result that is itself a patch.
    """
    if isinstance(patch, dict):
        merged = dict(base) if isinstance(base, dict) else {}
        for name, value in patch.items():
            if value is None and not keep_nulls:
                merged.pop(name, None)
            else:
                merged[name] = overlay(merged.get(name), value, name, keep_nulls)
        return merged
    if isinstance(base, list) and isinstance(patch, list) and field in _MERGE_KEYS:
        return _overlay_items(base, patch, _MERGE_KEYS[field], keep_nulls)
    return patch


def _overlay_items(base: list[Any], patch: list[Any], key: str, keep_nulls: bool) -> list[Any]:
    merged = list(base)
    known = [item.get(key) if isinstance(item, dict) else None for item in base]
    for item in patch:
        if isinstance(item, dict) and key in item and item[key] in known:
            position = known.index(item[key])
            merged[position] = overlay(merged[position], item, keep_nulls=keep_nulls)
        else:
            merged.append(overlay(None, item, keep_nulls=keep_nulls))
    return merged
