"""The revisions that an app's spec gives on different defaults, for one look at that app."""

from headrace._errors import InvalidSpecError
from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace.model.revisions import AppDefaults
from headrace_operator.defaults.layers import LAYERS
from headrace_operator.observed import Observed
from headrace_operator.plan.revision import Revision
from headrace_operator.rollouts.history import defaults_in_pods, made_from, revision_with
from headrace_operator.status import Attempt


class Candidates:
    def __init__(self, observed: Observed, app: StreamApp, wanted: AppDefaults) -> None:
        self.observed = observed
        self.wanted = wanted
        """The latest defaults, which may not have reached the app yet."""
        self._app = app
        self._made: list[tuple[AppDefaults, Revision | Problem]] = []

    def on(self, defaults: AppDefaults) -> Revision | Problem:
        """Equal defaults give the same object."""
        for known, made in self._made:
            if known == defaults:
                return made
        try:
            made = revision_with(self.observed, self._app, defaults)
        except InvalidSpecError as error:
            made = Problem(error.reason, str(error))
        self._made.append((defaults, made))
        return made

    def defaults_of(self, attempt: Attempt, good: Attempt) -> AppDefaults:
        """Its ConfigMap may not have been made yet, or may have been deleted."""
        if origin := made_from(self.observed, attempt.revision):
            return origin.defaults
        if id_of(self.on(self.wanted)) == attempt.revision:
            return self.wanted
        if attempt is good:
            return defaults_in_pods(self.observed, good.revision) or self.wanted
        before, layer = self.defaults_of(good, good), LAYERS.get(attempt.cause)
        return layer.taken(before, self.wanted) if layer else before


def id_of(revision: Revision | Problem) -> str | None:
    return revision.id if isinstance(revision, Revision) else None
