"""Reads each namespace's defaults from its ConfigMap. One serves every app."""

import time

from headrace._errors import InvalidSpecError
from headrace.model.report import Problem
from headrace_operator.api import Api
from headrace_operator.defaults.fields import read_defaults
from headrace_operator.kinds import CONFIG_MAP, Json

NAME, KEY = "headrace-defaults", "defaults.yaml"
# It has no app's label, so no watch tells of it.
_TRUSTED_FOR_SECONDS = 10


class NamespaceDefaults:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[str, tuple[float, Json | Problem]] = {}

    async def of(self, namespace: str, afresh: bool) -> Json | Problem:
        """Read them `afresh` for an edit, which may have been applied together with them."""
        now = time.monotonic()
        until, known = self._known.get(namespace, (0, {}))
        if now < until and not afresh:
            return known
        found = await self._api.find(CONFIG_MAP, namespace, {"fieldSelector": f"metadata.name={NAME}"})
        self._known = {name: each for name, each in self._known.items() if now < each[0]}
        self._known[namespace] = (
            now + _TRUSTED_FOR_SECONDS,
            defaults := defaults_in(found[0]) if found else {},
        )
        return defaults


def defaults_in(config_map: Json) -> Json | Problem:
    data = config_map.get("data", {})
    try:
        if others := sorted((data.keys() | config_map.get("binaryData", {})) - {KEY}):
            raise InvalidSpecError(f"its only key is {KEY}, and it has {others[0]}")
        if KEY in config_map.get("binaryData", {}):
            raise InvalidSpecError(f"{KEY} is not text: save it as UTF-8")
        return read_defaults(data.get(KEY, ""))
    except InvalidSpecError as error:
        return Problem("InvalidDefaults", f"The ConfigMap {NAME} is not valid: {error}")
