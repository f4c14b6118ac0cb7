"""Instances at given URLs, grouped into apps by their application id."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlsplit

from headrace._cli.inspecting.client import Client
from headrace._cli.inspecting.tokens import TOKEN_VARIABLE
from headrace._cli.ui.reading.answers import Answer, ask
from headrace._cli.ui.reading.history import AppHistory
from headrace._cli.ui.reading.repeating import at_once, repeat
from headrace._cli.ui.reading.rows import row_of_instances, sickest_first
from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.reading.watch import READ_EVERY_S, Watch, freshness_of
from headrace._cli.ui.refusals import no_such_app
from headrace._cli.ui.views import Condition, Fleet, Health, Level

_NO_TOKEN = (
    f"Set {TOKEN_VARIABLE} to the app's token and start again, to see code, keys, records and tracebacks."
)
_OLDER = "older release"
"""Its instances do not tell their application id."""
_LEVELS: dict[Health, Level] = {"healthy": "ok", "progressing": "info", "degraded": "warning"}


@dataclass
class _App:
    watch: Watch
    history: AppHistory = field(default_factory=AppHistory)


class Urls:
    def __init__(self, urls: list[str], token: str | None, file_run: str | None = None) -> None:
        """`file_run` is the title of a run on files, if that is what the one URL serves."""
        self._clients = {url: Client(url, token) for url in (each.rstrip("/") for each in urls)}
        self._mode: Literal["files", "urls"] = "files" if file_run else "urls"
        self._title = file_run or (_place(urls[0]) if len(urls) == 1 else f"{len(self._clients)} instances")
        self._known: dict[str, tuple[str, str]] = {}
        """By URL, the app and the name that it last gave, which it keeps while it is silent."""
        self._apps: dict[str, _App] = {}
        self._read_at: float | None = None
        self._trouble: str | None = None

    def start(self, stopped: threading.Event) -> None:
        repeat(self.read, READ_EVERY_S, stopped)

    def read(self) -> None:
        answers = at_once(self._ask, self._clients)
        grouped: dict[str, dict[str, Answer]] = defaultdict(dict)
        for url, answer in zip(self._clients, answers, strict=True):
            if answer.inspection:
                self._known[url] = answer.inspection.application_id, answer.inspection.report.name
            elif answer.report:
                self._known[url] = self._known.get(url, (_OLDER,))[0], answer.report.name
            app_id, name = self._known.get(url, (_place(url), _place(url)))
            # An instance at two URLs counts once.
            if answer.report or name not in grouped[app_id]:
                grouped[app_id][name] = replace(answer, name=name)
        apps = {app_id: self._apps.get(app_id) or _App(Watch(self._mode == "files")) for app_id in grouped}
        for app_id, app in apps.items():
            app.watch.add(list(grouped[app_id].values()))
            app.history.add(time.time(), row_of_instances(app_id, app.watch))
        self._apps = apps
        if any(each.report for each in answers):
            self._read_at, self._trouble = time.time(), None
        else:
            self._trouble = answers[0].why

    def fleet(self) -> Fleet:
        rows = (app.history.with_trend(row_of_instances(i, app.watch)) for i, app in self._apps.items())
        freshness = freshness_of(self._read_at, self._trouble)
        return Fleet(
            mode=self._mode, title=self._title, now=time.time(), freshness=freshness, apps=sickest_first(rows)
        )

    def app(self, app_id: str) -> AppState:
        if not (app := self._apps.get(app_id)):
            raise no_such_app(app_id)
        row = app.history.with_trend(row_of_instances(app_id, app.watch))
        level = _LEVELS.get(row.health, "error")
        condition = Condition(type="Ready", level=level, title=row.health.capitalize(), message=row.message)
        command = "headrace dead-letters list APP-FILE" if self._mode == "urls" else None
        return AppState(row, app.history.view(), app.watch, [condition], command)

    def _ask(self, url: str) -> Answer:
        return ask(
            self._known[url][1] if url in self._known else _place(url), lambda: self._clients[url], _NO_TOKEN
        )


def _place(url: str) -> str:
    parts = urlsplit(url)
    return parts.netloc + parts.path.rstrip("/")
