"""Keeps a listener alive on every instance, as instances come and go."""

import math
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from headrace._cli.inspecting.client import RefusedError
from headrace._cli.inspecting.sources import Source
from headrace._cli.kubectl import NoAnswerError
from headrace.model.inspection import Tail

_POLL_S = 0.5
_LIST_EVERY_S = 5
_MOST_INSTANCES = 1024

Round = dict[str, Tail | NoAnswerError | RefusedError]
"""The answers that have come since the last one."""


@dataclass(frozen=True)
class Selection:
    step: str | None
    key: str | None
    key_type: str | None
    rate: int


def rounds(source: Source, instances: list[str], token: str, selection: Selection) -> Iterator[Round]:
    """Each request runs by itself, so an instance that hangs does not cost the others their lease."""
    listener = secrets.token_hex(8)

    def ask(instance: str) -> Tail | NoAnswerError | RefusedError:
        try:
            client = source.client(instance, token)
            return client.tail(listener, selection.step, selection.key, selection.key_type, selection.rate)
        except (NoAnswerError, RefusedError) as error:
            return error

    pool = ThreadPoolExecutor(_MOST_INSTANCES)
    asked: dict[str, Future[Tail | NoAnswerError | RefusedError]] = {}
    listing, list_at = None, time.monotonic() + _LIST_EVERY_S
    try:
        while True:
            due = time.monotonic() + _POLL_S
            if due >= list_at:
                listing, list_at = pool.submit(source.instances), math.inf
            if listing and listing.done():
                # While the API server is away, the pods that are known may still answer.
                instances = instances if listing.exception() else listing.result()
                listing, list_at = None, due + _LIST_EVERY_S
            asked |= {name: pool.submit(ask, name) for name in instances if name not in asked}
            wait(asked.values(), _POLL_S)
            yield {name: asked.pop(name).result() for name in list(asked) if asked[name].done()}
            time.sleep(max(0, due - time.monotonic()))
    finally:
        pool.shutdown(wait=False)
