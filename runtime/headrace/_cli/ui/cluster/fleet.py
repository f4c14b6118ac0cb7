"""Every app of a cluster, from one list. Only the pods of apps that somebody looks at are read."""

import shlex
import threading
import time

from headrace._cli.kubectl import NoAnswerError, options_for, run_kubectl
from headrace._cli.ui.cluster.api import Api, ForbiddenError, MissingError
from headrace._cli.ui.cluster.pods import PodReader, sentence
from headrace._cli.ui.cluster.resources import App, Listing
from headrace._cli.ui.cluster.status import conditions_of, marks_of, row_of
from headrace._cli.ui.reading.history import AppHistory
from headrace._cli.ui.reading.repeating import repeat
from headrace._cli.ui.reading.rows import judged_by_lag, sickest_first, with_figures
from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.reading.watch import freshness_of
from headrace._cli.ui.refusals import no_such_app
from headrace._cli.ui.views import AppRow, Fleet, Notice
from headrace._errors import HeadraceError
from headrace.model.app import GROUP, VERSION
from headrace.model.spelling import suggestion

_LIST_EVERY_S = 5.0
_FORGET_AFTER_S = 120
"""A browser wakes a hidden tab about once a minute."""
_MOST_READERS = 8


def context_and_namespace(context: str | None) -> tuple[str, str]:
    """The context is fixed at the start, so that `kubectl config use-context` does not mix two clusters."""
    fields = '--output=jsonpath={.contexts[0].name}{"\\n"}{.contexts[0].context.namespace}'
    try:
        said = run_kubectl("config", "view", "--minify", *options_for(None, context), fields)
    except NoAnswerError as error:
        raise HeadraceError(f"kubectl has no cluster ({error}): choose a context, or give URLs") from None
    name, _, namespace = said.partition("\n")
    return name, namespace.strip() or "default"


class Cluster:
    def __init__(self, api: Api, context: str, own_namespace: str, namespace: str | None) -> None:
        """Raises HeadraceError if the apps cannot be listed. An outage that comes later is only shown."""
        self._api, self._context, self._own_namespace = api, context, own_namespace
        self._namespace = namespace
        self._notices: list[Notice] = []
        self._apps: dict[str, tuple[App, AppHistory]] = {}
        self._readers: dict[str, PodReader] = {}
        self._tokens: dict[str, str | None] = {}
        self._lock = threading.Lock()
        self._read_at: float | None = None
        self._trouble: str | None = None
        try:
            self._take(self._list())
        except ForbiddenError as error:
            if namespace:
                raise
            self._namespace = own_namespace
            self._notices = [Notice(level="info", text=f"Only {own_namespace} is shown, since {error}.")]
            try:
                self._take(self._list())
            except ForbiddenError as again:
                raise ForbiddenError(f"{again}, and in all namespaces: give another --namespace") from None

    def choose(self, name: str, token: str | None) -> str:
        """The id of the app that the user named. Their token goes to it alone."""
        named = [app.id for app, _ in self._apps.values() if app.metadata.name == name]
        if (nearest := f"{self._own_namespace}/{name}") in named:
            named = [nearest]
        if len(named) > 1:
            raise HeadraceError(f"there are {' and '.join(named)}: give --namespace")
        if not named:
            names = [app.metadata.name for app, _ in self._apps.values()]
            raise HeadraceError(f"there is no StreamApp {name} in {self._scope}{suggestion(name, names)}")
        self._tokens[named[0]] = token
        return named[0]

    def start(self, stopped: threading.Event) -> None:
        repeat(self.read, _LIST_EVERY_S, stopped)

    def close(self) -> None:
        self._keep_readers(0)

    def read(self) -> None:
        try:
            self._take(self._list())
        except NoAnswerError as error:
            self._trouble = sentence(error)
            for _, history in self._apps.values():
                history.add(time.time(), None)
        self._keep_readers(_MOST_READERS)

    def fleet(self) -> Fleet:
        return Fleet(
            mode="cluster",
            title=f"{self._context} / {self._namespace or 'all namespaces'}",
            now=time.time(),
            freshness=freshness_of(self._read_at, self._trouble),
            notices=self._notices,
            apps=sickest_first(history.with_trend(self._row(app)) for app, history in self._apps.values()),
        )

    def app(self, app_id: str) -> AppState:
        if not (found := self._apps.get(app_id)):
            raise no_such_app(app_id)
        app, history = found
        reader = self._reader_of(app)
        listed = freshness_of(self._read_at, self._trouble)
        stale = (
            [Notice(level="warning", text=f"Its status is out of date. {listed.why}")] if listed.why else []
        )
        options = ["--namespace", app.metadata.namespace, "--context", self._context]
        return AppState(
            row=history.with_trend(self._row(app)),
            history=history.view(),
            watch=reader.watch,
            conditions=conditions_of(app),
            letters_command=shlex.join(["headrace", "dead-letters", "list", app.metadata.name, *options]),
            marks=marks_of(app, reader.events),
            notices=stale or reader.notices,
        )

    @property
    def _scope(self) -> str:
        return f"the namespace {self._namespace}" if self._namespace else "all namespaces"

    def _list(self) -> list[App]:
        within = f"namespaces/{self._namespace}/" if self._namespace else ""
        right = f"list streamapps.{GROUP} in {self._scope}"
        try:
            return self._api.get(f"/apis/{GROUP}/{VERSION}/{within}streamapps", Listing[App], right).items
        except MissingError:
            raise NoAnswerError(
                f"{self._context} has no StreamApps: install Headrace's chart there"
            ) from None

    def _take(self, apps: list[App]) -> None:
        histories = {app.metadata.uid: history for app, history in self._apps.values()}
        taken, now = (
            {app.id: (app, histories.get(app.metadata.uid) or AppHistory()) for app in apps},
            time.time(),
        )
        for app, history in taken.values():
            history.add(now, self._row(app))
        self._apps, self._read_at, self._trouble = taken, now, None

    def _row(self, app: App) -> AppRow:
        """What the pods say is newer than the status, where they are being read."""
        row, reader = row_of(app), self._readers.get(app.metadata.uid)
        sight = reader.watch.current if reader else None
        return judged_by_lag(with_figures(row, sight) if sight else row)

    def _reader_of(self, app: App) -> PodReader:
        with self._lock:
            if not (reader := self._readers.get(app.metadata.uid)):
                reader = PodReader(self._api, self._context, app, self._tokens.get(app.id))
                self._readers[app.metadata.uid] = reader
                reader.start()
            reader.app, reader.looked_at = app, time.monotonic()
        self._keep_readers(_MOST_READERS)
        return reader

    def _keep_readers(self, most: int) -> None:
        with self._lock:
            latest = sorted(self._readers.items(), key=lambda item: -item[1].looked_at)
            since = time.monotonic() - _FORGET_AFTER_S
            self._readers = {uid: reader for uid, reader in latest[:most] if reader.looked_at > since}
            dropped = [reader for uid, reader in latest if uid not in self._readers]
        for reader in dropped:
            reader.stop()
