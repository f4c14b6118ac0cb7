"""Asks instances about their steps: with the token where that works, and else without."""

import msgspec

from headrace._cli.inspecting.client import RefusedError
from headrace._cli.inspecting.sources import Source
from headrace._cli.inspecting.tokens import token_if_any
from headrace._cli.kubectl import NoAnswerError
from headrace._cli.top.readings import Reading
from headrace.model.inspection import Inspection


class Inspector:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._token = token_if_any(source.app)

    def inspect(self, reading: Reading) -> tuple[Inspection | str, list[str]]:
        """Its steps or why it shows none, and any problem with the token."""
        if not reading.values:
            return "it does not answer", []
        if not reading.shows_steps:
            return "it runs an older release of Headrace, which does not show its steps", []
        problems = []
        if self._token:
            try:
                return self._source.client(reading.instance, self._token).inspect(), []
            except (NoAnswerError, RefusedError) as error:
                problems = [f"its hot keys are left out: {error}"]
        try:
            return msgspec.json.decode(
                self._source.get(reading.instance, "/inspect"), type=Inspection
            ), problems
        except (NoAnswerError, msgspec.DecodeError) as error:
            return str(error), []
