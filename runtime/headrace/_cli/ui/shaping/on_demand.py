"""The views for which instances are asked only when the page asks: live records, stores and profiles."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar
from urllib.parse import quote

import msgspec

from headrace._cli.inspecting.client import Client, RefusedError
from headrace._cli.kubectl import NoAnswerError
from headrace._cli.ui.reading.answers import Answer
from headrace._cli.ui.reading.repeating import at_once
from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.reading.watch import Sight
from headrace._cli.ui.refusals import Refused
from headrace._cli.ui.shaping.head import why_locked
from headrace._cli.ui.shaping.steps import step_in
from headrace._cli.ui.views import HotLine, ProfileView, StorePage, StoreRow, TailView
from headrace.model.inspection import Frame, Profile, Tail

_Result = TypeVar("_Result")
_OF_TAIL = ("step", "key", "keyType", "rate")
_OF_STORES = ("key", "prefix", "from", "to", "keyType", "since", "until", "limit", "after")
_TIMEOUT_S = 15
_PROFILE_S = "2"
_LINES_SHOWN = 12


class _Row(msgspec.Struct):
    key: msgspec.Raw
    value: msgspec.Raw = msgspec.Raw(b"null")
    timestamp: int | None = None
    partition: int | None = None


class _Page(msgspec.Struct):
    rows: list[_Row]
    next: str | None = None


def tail_view(app: AppState, listener: str, given: Mapping[str, str]) -> TailView:
    parameters = {"listener": listener} | {name: given.get(name) or None for name in _OF_TAIL}
    tails, silent = _ask_all(_unlocked(app), lambda client: client.get("/tail", parameters, Tail), True)
    return TailView(
        traces=sorted((trace for tail in tails for trace in tail.traces), key=lambda trace: trace.at),
        missed=sum(tail.missed for tail in tails),
        silent=silent + [why for tail in tails for why in tail.silent],
    )


def store_page(app: AppState, store: str, given: Mapping[str, str]) -> StorePage:
    sight = _unlocked(app)
    if not any(store in each.step.stores for each in sight.overview.steps):
        raise Refused(404, "UnknownStore", f"The app has no store {store}.")
    parameters = {name: given.get(name) or None for name in _OF_STORES}
    # Any instance answers for the whole app.
    answer = max(
        sight.now.answers, key=lambda each: (_has_token(each), bool(each.report and each.report.ready))
    )
    page = _ask(answer, lambda client: client.get(f"/stores/{quote(store, '')}", parameters, _Page), True)
    if isinstance(page, Refused):
        raise page
    rows = [
        StoreRow(
            key=str(row.key, "utf-8"),
            value=str(row.value, "utf-8"),
            timestamp=row.timestamp,
            partition=row.partition,
        )
        for row in page.rows
    ]
    return StorePage(rows=rows, next=page.next)


def profile_view(app: AppState, wanted: str) -> ProfileView:
    sight = _current(app)
    step = step_in(sight, wanted).step.id
    profiles, silent = _ask_all(sight, lambda c: c.get("/profile", {"seconds": _PROFILE_S}, Profile), False)
    seconds: dict[Frame, float] = defaultdict(float)
    for stack in (
        each for profile in profiles for each in profile.stacks if each.doing == step and each.frames
    ):
        # Time in a library goes to the user's line that called it, since that is the one they can change.
        seconds[next((f for f in reversed(stack.frames) if f.is_users), stack.frames[-1])] += stack.seconds
    whole = sum(seconds.values())
    lines = [
        HotLine(
            function=f.function,
            place=f"{f.file}:{f.line}",
            text=f.text,
            is_users=f.is_users,
            share=spent / whole,
        )
        for f, spent in sorted(seconds.items(), key=lambda item: -item[1])[:_LINES_SHOWN]
        if spent
    ]
    return ProfileView(
        seconds=whole, lines=lines, silent=silent + [why for p in profiles for why in p.silent]
    )


def _current(app: AppState) -> Sight:
    sight = app.watch.current
    if not sight or not sight.now.inspections:
        raise Refused(503, "NoAnswer", app.watch.freshness().why or "No instance has answered yet.")
    return sight


def _unlocked(app: AppState) -> Sight:
    if why := why_locked(sight := _current(app)):
        raise Refused(403, "Locked", why)
    return sight


def _has_token(answer: Answer) -> bool:
    return answer.inspection is not None and answer.inspection.has_token


def _ask_all(
    sight: Sight, request: Callable[[Client], _Result], needs_token: bool
) -> tuple[list[_Result], list[str]]:
    """The results, and why any instance gave none. If none gave one, the request is refused."""
    answers = sight.now.answers
    outcomes = at_once(lambda answer: _ask(answer, request, needs_token), answers)
    refusals = {a.name: each for a, each in zip(answers, outcomes, strict=True) if isinstance(each, Refused)}
    if len(refusals) == len(answers):
        raise min(refusals.values(), key=lambda each: each.status)
    results = [each for each in outcomes if not isinstance(each, Refused)]
    return results, [f"{name}: {each.message}" for name, each in refusals.items()]


def _ask(answer: Answer, request: Callable[[Client], _Result], needs_token: bool) -> _Result | Refused:
    if not answer.connect or (needs_token and answer.locked):
        return Refused(503, "NoAnswer", answer.locked or answer.why)
    try:
        return request(replace(answer.connect(), timeout=_TIMEOUT_S))
    except RefusedError as error:
        # From the console, 401 would mean that the browser lacks the console's own key.
        return Refused(403 if error.status == 401 else error.status, error.reason, error.message)
    except NoAnswerError as error:
        return Refused(502, "NoAnswer", str(error))
