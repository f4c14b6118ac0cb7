"""The HTTP side: what may be asked, and what is left out without the token."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from email.message import Message
from functools import partial
from http import HTTPStatus
from typing import TypeVar, cast

import msgspec
from msgspec.structs import replace

from headrace._instance.inspecting.messages import Listen, TakeProfile
from headrace._instance.inspecting.totals import edges, joined, largest, step_totals
from headrace._instance.queries.endpoint import Reply, queries_off, refusal_reply
from headrace._instance.queries.line import QueryLine
from headrace._instance.queries.messages import Refusal, RefusedError, bad_query
from headrace._instance.queries.parameters import encoded_key, parameters_in
from headrace._instance.queries.token import Token
from headrace._instance.snapshot import Snapshot
from headrace._instance.totals import added, by_kind
from headrace._meters.failures import merged_failures
from headrace.model.app import DeadLetter, StreamApp
from headrace.model.inspection import Activity, Inspection, Profile, Tail

PATHS = ("/inspect", "/tail", "/profile")

_A = TypeVar("_A", bound=Tail | Profile)
_ANSWER_S = 2
_USUAL_RATE, _HIGHEST_RATE = 5, 100
_USUAL_PROFILE_S, _LONGEST_PROFILE_S, _PROFILES_AT_ONCE = 2, 10, 4


class InspectionEndpoint:
    """`token` is None while queries are off."""

    def __init__(self, app: StreamApp, token: Token | None, snapshot: Callable[[], Snapshot]) -> None:
        self._app = app
        self._token = token
        self._snapshot = snapshot
        self._started_at = time.time()
        self._profiles = threading.Semaphore(_PROFILES_AT_ONCE)

    def get(self, path: str, parameters: str, headers: Message) -> Reply:
        try:
            authorization, has_token = headers.get("Authorization"), False
            if self._token is not None and (authorization is not None or path == "/tail"):
                self._token.check_bearer(authorization or "")
                has_token = True
            answer = {"/inspect": self._inspect, "/tail": self._tail, "/profile": self._profile}[path]
            return Reply(
                HTTPStatus.OK, "application/json", msgspec.json.encode(answer(parameters, has_token))
            )
        except RefusedError as error:
            return refusal_reply(error)

    def _inspect(self, _parameters: str, has_token: bool) -> Inspection:
        snapshot, on_error = self._snapshot(), self._app.spec.on_error
        totals, insights = by_kind(added(*snapshot.totals)), snapshot.insights
        failures = merged_failures(*snapshot.past_failures, *(each.failures for each in insights))
        inspection = Inspection(
            snapshot.full_report(),
            self._app.application_id,
            self._started_at,
            time.time(),
            has_queries=self._token is not None,
            has_token=has_token,
            on_error="deadLetter" if isinstance(on_error, DeadLetter) else on_error,
            dead_letter_topic=on_error.dead_letter_topic if isinstance(on_error, DeadLetter) else None,
            steps=[step if has_token else replace(step, code=None) for step in snapshot.steps],
            totals={step.id: step_totals(step, totals) for step in snapshot.steps},
            edges=edges(totals),
            activities=cast(dict[Activity, float], totals["activity_seconds"]),
            clocks=joined(each.clocks for each in insights),
            senders=joined(each.senders for each in insights),
            failures=[each if has_token else replace(each, cause=None, traceback=None) for each in failures],
        )
        if has_token:
            inspection.hot_keys = joined(
                {step: [keys] for step, keys in it.hot_keys.items()} for it in insights
            )
            rows = joined(each.large_rows for each in insights)
            inspection.large_rows = {step: largest(each) for step, each in rows.items()}
        return inspection

    def _tail(self, parameters: str, has_token: bool) -> Tail:
        if not has_token:
            raise queries_off()
        given = parameters_in(parameters, ("listener", "step", "key", "keyType", "rate"))
        if not re.fullmatch(r"[\w.-]{1,100}", listener := given.get("listener", "")):
            raise bad_query("listener must be a name of your own choosing, of up to 100 letters and digits")
        if "step" not in given and "key" not in given:
            raise bad_query("give a step, a key or both")
        rate = given.get("rate", str(_USUAL_RATE))
        if not (re.fullmatch("[0-9]{1,3}", rate) and 1 <= int(rate) <= _HIGHEST_RATE):
            raise bad_query(f"rate must be a whole number from 1 to {_HIGHEST_RATE}")
        listen = Listen(listener, given.get("step"), encoded_key(given), int(rate))
        tails, silent = self._ask_all(listen, _ANSWER_S, Tail)
        traces = sorted((trace for tail in tails for trace in tail.traces), key=lambda trace: trace.at)
        silent += [why for tail in tails for why in tail.silent]
        return Tail(traces, sum(tail.missed for tail in tails), silent)

    def _profile(self, parameters: str, has_token: bool) -> Profile:
        text = parameters_in(parameters, ("seconds",)).get("seconds", str(_USUAL_PROFILE_S))
        if not (re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)?", text) and 0 < float(text) <= _LONGEST_PROFILE_S):
            raise bad_query(f"seconds must be above 0 and at most {_LONGEST_PROFILE_S}")
        if not self._profiles.acquire(blocking=False):
            message = f"this instance is taking {_PROFILES_AT_ONCE} profiles already"
            raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "TooManyProfiles", message)
        try:
            profiles, silent = self._ask_all(TakeProfile(float(text)), float(text) + _ANSWER_S, Profile)
        finally:
            self._profiles.release()
        stacks = [stack for profile in profiles for stack in profile.stacks]
        for stack in () if has_token else stacks:
            stack.frames = [replace(frame, text=None) for frame in stack.frames]
        return Profile(max((profile.seconds for profile in profiles), default=0), stacks, silent)

    def _ask_all(
        self, request: Listen | TakeProfile, timeout: float, kind: type[_A]
    ) -> tuple[list[_A], list[str]]:
        """The threads' answers, and why the others gave none."""
        snapshot = self._snapshot()
        if not (lines := [*snapshot.query_lines.values()]):
            return [], [f"{snapshot.report.name} runs no thread"]
        with ThreadPoolExecutor(len(lines)) as pool:
            answers = [*pool.map(partial(_ask, request, timeout), lines)]
        refusals = [answer for answer in answers if isinstance(answer, Refusal)]
        for refusal in refusals:
            if refusal.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise RefusedError(*msgspec.structs.astuple(refusal))
        return [answer for answer in answers if isinstance(answer, kind)], [it.message for it in refusals]


def _ask(request: Listen | TakeProfile, timeout: float, line: QueryLine) -> object:
    try:
        return line.ask(request, timeout)
    except RefusedError as error:
        return error.refusal
