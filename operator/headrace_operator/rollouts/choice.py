"""Chooses the revision that an app should try: its spec, on the defaults that have reached it so far."""

import contextlib
from dataclasses import dataclass, field

from headrace._errors import InvalidSpecError
from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace.model.revisions import AppDefaults
from headrace.model.rollout import Rollout
from headrace_operator.defaults.layers import LAYERS, Layer
from headrace_operator.defaults.waves import Stage, Standing, Waves
from headrace_operator.kinds import WAVE_ORDER_ANNOTATION
from headrace_operator.observed import Observed, annotations_of
from headrace_operator.plan.revision import Revision, digest
from headrace_operator.rollouts.history import defaults_in_pods, made_from, revision_with
from headrace_operator.status import Attempt, last_good


@dataclass
class Choice:
    revision: Revision | Problem
    cause: dict[str, object] = field(default_factory=dict)
    """Fields for an Attempt, if a change of the defaults is behind it."""
    pending: Problem | None = None
    """Why other changes of the defaults have yet to come."""


def limits_hash(revision: Revision) -> str:
    settings = revision.app.spec.rollout or Rollout()
    return digest([settings.soak_s, settings.deadline_s, float(settings.max_error_percent)])


def is_same(attempt: Attempt, revision: Revision) -> bool:
    """Whether to go on with this attempt. One that has failed is tried again under other limits."""
    return attempt.revision == revision.id and not (
        attempt.has_failed and attempt.settings != limits_hash(revision)
    )


class Chooser:
    """For one look at one app."""

    def __init__(
        self, observed: Observed, app: StreamApp, rollouts: list[Attempt], wanted: AppDefaults, waves: Waves
    ) -> None:
        self._observed = observed
        self._app = app
        self._rollouts = rollouts
        self._wanted = wanted
        self._waves = waves
        self._made: list[tuple[AppDefaults, Revision | Problem]] = []

    def choose(self) -> Choice:
        key, good = self._observed.key, last_good(self._rollouts)
        if good is None:
            defaults = self._wanted
            for layer in LAYERS.values():
                self._waves.note(key, layer, Standing(layer.version(self._wanted)))
                defaults = layer.taken(defaults, self._waves.proven(key, layer, self._wanted))
            return Choice(
                revision
                if isinstance(revision := self._make(defaults), Revision)
                else self._make(self._wanted)
            )
        held, choice = self._held(good)
        for layer in LAYERS.values():
            held = self._offer(layer, held, choice)
        return choice

    def _make(self, defaults: AppDefaults) -> Revision | Problem:
        for known, made in self._made:
            if known == defaults:
                return made
        try:
            self._made.append((defaults, revision_with(self._observed, self._app, defaults)))
        except InvalidSpecError as error:
            self._made.append((defaults, Problem(error.reason, str(error))))
        return self._made[-1][1]

    def _gives(self, defaults: AppDefaults, revision: str) -> bool:
        made = self._make(defaults)
        return isinstance(made, Revision) and made.id == revision

    def _defaults_of(self, attempt: Attempt, good: Attempt) -> AppDefaults:
        """Its ConfigMap may not have been made yet, or may have been deleted."""
        if origin := made_from(self._observed, attempt.revision):
            return origin.defaults
        if self._gives(self._wanted, attempt.revision):
            return self._wanted
        if attempt is good:
            return defaults_in_pods(self._observed, good.revision) or self._wanted
        before, layer = self._defaults_of(good, good), LAYERS.get(attempt.cause)
        return layer.taken(before, self._wanted) if layer else before

    def _held(self, good: Attempt) -> tuple[AppDefaults, Choice]:
        """The defaults that the app has proved, and the choice if no others come."""
        latest = self._rollouts[-1]
        held, layer = self._defaults_of(latest, good), LAYERS.get(latest.cause)
        if layer is None or latest is good:
            return held, Choice(self._make(held))
        tried, proved = self._make(held), layer.taken(held, self._defaults_of(good, good))
        if (
            isinstance(tried, Revision)
            and is_same(latest, tried)
            and latest.defaults == layer.version(self._wanted)
        ):
            return proved, Choice(tried)
        # New defaults that have yet to pass must not hold up an edit, nor outlast their own correction.
        held = held if good.no_return else proved
        is_corrected = latest.defaults not in (None, layer.version(self._wanted))
        return held, Choice(self._make(held), {"cause": layer.cause} if is_corrected else {})

    def _offer(self, layer: Layer, held: AppDefaults, choice: Choice) -> AppDefaults:
        """Lets the app take the layer's latest version if it may. Returns the defaults that it then holds."""
        latest, tried = self._rollouts[-1], last_try(self._rollouts, layer, self._wanted)
        offered = layer.taken(held, self._wanted)
        without, revision = self._make(held), self._make(offered)
        if isinstance(revision, Problem):
            self._stand(layer, "apart", held)
            if offered != held:
                unfit = f"The {layer.owner}'s new defaults do not fit the spec: {revision.message}"
                choice.pending = Problem("InvalidDefaults", unfit)
        elif tried is latest and latest.is_under_way and _id(choice.revision) == revision.id:
            self._stand(layer, "trying", held)
        elif _id(without) in (None, revision.id) or (latest.revision, latest.state) == (
            revision.id,
            "Complete",
        ):
            # They change no pod, or the spec has come to rely on them.
            stage = verdict(tried)
            self._stand(layer, "apart" if (stage, latest.state) == ("failed", "Complete") else stage, held)
            choice.revision = revision if choice.revision is without else choice.revision
            return offered
        elif tried is not None and tried.has_failed and is_same(tried, revision):
            self._stand(layer, verdict(tried), held)
            choice.pending = Problem(
                "DefaultsFailed", f"The {layer.owner}'s new defaults failed: {tried.message}"
            )
        else:
            self._queue_for(layer, held, revision, choice, has_stopped_wave=verdict(tried) == "failed")
        return held

    def _queue_for(
        self, layer: Layer, held: AppDefaults, revision: Revision, choice: Choice, has_stopped_wave: bool
    ) -> None:
        latest, is_free = self._rollouts[-1], self._is_free(choice)
        is_healthy = latest.state == "Complete" and _is_running(self._observed)
        if has_stopped_wave:
            self._stand(layer, "wouldRetry" if is_free else "failed", held)
        else:
            self._stand(layer, "apart" if not is_free else "waiting" if is_healthy else "waitingLast", held)
        if obstacle := self._waves.obstacle(self._observed.key, layer):
            choice.pending = choice.pending or obstacle
        elif is_free:
            self._stand(layer, "trying", held)
            choice.revision = revision
            version, speaks_for_all = layer.version(self._wanted), is_healthy or has_stopped_wave
            choice.cause = {"cause": layer.cause, "defaults": version, "in_wave": speaks_for_all}

    def _is_free(self, choice: Choice) -> bool:
        """Whether no other change is being tried. A spec that has harmed records is not run again unasked."""
        latest = self._rollouts[-1]
        is_busy = (latest.is_under_way and self._observed.replicas > 0) or "defaults" in choice.cause
        has_harmed = bool(latest.fails_records) and latest.defaults is None
        return (
            isinstance(choice.revision, Revision)
            and is_same(latest, choice.revision)
            and not (is_busy or has_harmed)
        )

    def _stand(self, layer: Layer, stage: Stage, held: AppDefaults) -> None:
        """An app with no pods tries nothing, and must not hold up the others."""
        stage = "apart" if stage == "trying" and not self._observed.replicas else stage
        standing = Standing(layer.version(self._wanted), stage, _order(self._observed), held)
        self._waves.note(self._observed.key, layer, standing)


def last_try(rollouts: list[Attempt], layer: Layer, wanted: AppDefaults) -> Attempt | None:
    """Of the layer's latest version, unless the app has had another since."""
    found = next((each for each in reversed(rollouts) if each.cause == layer.cause), None)
    return found if found and found.defaults == layer.version(wanted) else None


def verdict(attempt: Attempt | None) -> Stage:
    if attempt is None or not attempt.in_wave:
        return "apart"
    return "failed" if attempt.has_failed else "passed" if attempt.state == "Complete" else "apart"


def _id(revision: Revision | Problem) -> str | None:
    return revision.id if isinstance(revision, Revision) else None


def _is_running(observed: Observed) -> bool:
    ready = observed.status.condition("Ready")
    return ready is not None and ready.reason == "Running"


def _order(observed: Observed) -> tuple[int, int]:
    """Small apps go first, unless an annotation says otherwise."""
    rank = 0
    with contextlib.suppress(ValueError):
        rank = int(annotations_of(observed.resource).get(WAVE_ORDER_ANNOTATION, 0))
    return rank, observed.replicas
