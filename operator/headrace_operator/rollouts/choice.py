"""Chooses the revision that an app should try: its spec, on the defaults that have reached it so far."""

import contextlib
from dataclasses import dataclass, field, replace

from headrace.model.report import Problem
from headrace.model.revisions import AppDefaults
from headrace_operator.defaults.layers import LAYERS, Layer
from headrace_operator.defaults.waves import Stage, Standing, Waves
from headrace_operator.kinds import WAVE_ORDER_ANNOTATION, Json
from headrace_operator.observed import Observed, annotations_of
from headrace_operator.plan.revision import Revision
from headrace_operator.rollouts.candidates import Candidates, id_of
from headrace_operator.rollouts.history import goes_on_with, made_from
from headrace_operator.status import Attempt, last_good


@dataclass(frozen=True)
class Choice:
    revision: Revision | Problem
    cause: dict[str, object] = field(default_factory=dict)
    """Fields for an Attempt, if a change of the defaults is behind it."""
    pending: Problem | None = None
    """Why other changes of the defaults have yet to come."""


def choose(
    observed: Observed,
    rollouts: list[Attempt],
    installed: AppDefaults,
    of_namespace: Json | Problem,
    waves: Waves,
) -> Choice:
    if isinstance(of_namespace, Problem):
        # Defaults that cannot be read are no reason to drop those that the app has.
        origin = made_from(observed, rollouts[-1].revision) if rollouts else None
        broken, fields = of_namespace, origin.defaults.namespace if origin else {}
    else:
        broken, fields = None, of_namespace
    wanted = AppDefaults(installed.image, installed.image_pull_policy, installed.installation, fields)
    if isinstance(app := broken if broken and not rollouts else observed.app, Problem):
        for layer in LAYERS.values():
            stage = _verdict(_last_try(rollouts, layer, wanted))
            waves.note(observed.key, layer, Standing(layer.version(wanted), stage))
        return Choice(app)
    candidates, good = Candidates(observed, app, wanted), last_good(rollouts)
    choice = (
        _Offers(candidates, rollouts, good, waves).weigh() if good else _for_a_first_run(candidates, waves)
    )
    return replace(choice, pending=broken or choice.pending)


def _for_a_first_run(candidates: Candidates, waves: Waves) -> Choice:
    """With nothing to go back to, an app takes only proven defaults, if its spec can do with them."""
    key, wanted = candidates.observed.key, candidates.wanted
    defaults = wanted
    for layer in LAYERS.values():
        waves.note(key, layer, Standing(layer.version(wanted)))
        defaults = layer.taken(defaults, waves.proven(key, layer, wanted))
    revision = candidates.on(defaults)
    return Choice(revision if isinstance(revision, Revision) else candidates.on(wanted))


class _Offers:
    """Offers each layer's latest version to an app that has a good revision."""

    def __init__(self, candidates: Candidates, rollouts: list[Attempt], good: Attempt, waves: Waves) -> None:
        self._candidates = candidates
        self._observed, self._wanted = candidates.observed, candidates.wanted
        self._rollouts, self._latest = rollouts, rollouts[-1]
        self._waves = waves
        self._held, self._choice = self._without_offers(good)

    def weigh(self) -> Choice:
        for layer in LAYERS.values():
            self._offer(layer)
        return self._choice

    def _without_offers(self, good: Attempt) -> tuple[AppDefaults, Choice]:
        """The defaults that the app has proved, and the choice if no others come."""
        candidates, latest = self._candidates, self._latest
        held, layer = candidates.defaults_of(latest, good), LAYERS.get(latest.cause)
        if layer is None or latest is good:
            return held, Choice(candidates.on(held))
        tried, proved = candidates.on(held), layer.taken(held, candidates.defaults_of(good, good))
        if goes_on_with(latest, tried) and latest.defaults == layer.version(self._wanted):
            return proved, Choice(tried)
        # New defaults that have yet to pass must not hold up an edit, nor outlast their own correction.
        held = held if good.no_return else proved
        is_corrected = latest.defaults not in (None, layer.version(self._wanted))
        return held, Choice(candidates.on(held), {"cause": layer.cause} if is_corrected else {})

    def _offer(self, layer: Layer) -> None:
        latest, tried = self._latest, _last_try(self._rollouts, layer, self._wanted)
        offered = layer.taken(self._held, self._wanted)
        without, revision = self._candidates.on(self._held), self._candidates.on(offered)
        if isinstance(revision, Problem):
            self._stand(layer, "apart")
            if offered != self._held:
                unfit = f"The {layer.owner}'s new defaults do not fit the spec: {revision.message}"
                self._choice = replace(self._choice, pending=Problem("InvalidDefaults", unfit))
        elif tried is latest and latest.is_under_way and id_of(self._choice.revision) == revision.id:
            self._stand(layer, "trying")
        elif id_of(without) in (None, revision.id) or self._has_completed(revision):
            # They change no pod, or the spec has come to rely on them.
            stage = _verdict(tried)
            self._stand(layer, "apart" if (stage, latest.state) == ("failed", "Complete") else stage)
            self._held = offered
            if self._choice.revision is without:
                self._choice = replace(self._choice, revision=revision)
        elif tried is not None and tried.has_failed and goes_on_with(tried, revision):
            self._stand(layer, _verdict(tried))
            failed = f"The {layer.owner}'s new defaults failed: {tried.message}"
            self._choice = replace(self._choice, pending=Problem("DefaultsFailed", failed))
        else:
            self._queue_for(layer, revision, has_stopped_wave=_verdict(tried) == "failed")

    def _queue_for(self, layer: Layer, revision: Revision, has_stopped_wave: bool) -> None:
        is_free = self._is_free()
        is_healthy = self._latest.state == "Complete" and _is_running(self._observed)
        if has_stopped_wave:
            self._stand(layer, "wouldRetry" if is_free else "failed")
        else:
            self._stand(layer, "apart" if not is_free else "waiting" if is_healthy else "waitingLast")
        if obstacle := self._waves.obstacle(self._observed.key, layer):
            self._choice = replace(self._choice, pending=self._choice.pending or obstacle)
        elif is_free:
            self._stand(layer, "trying")
            version, speaks_for_all = layer.version(self._wanted), is_healthy or has_stopped_wave
            cause = {"cause": layer.cause, "defaults": version, "in_wave": speaks_for_all}
            self._choice = Choice(revision, cause, self._choice.pending)

    def _has_completed(self, revision: Revision) -> bool:
        return self._latest.revision == revision.id and self._latest.state == "Complete"

    def _is_free(self) -> bool:
        """Whether no other change is being tried. A spec that has harmed records is not run again unasked."""
        latest = self._latest
        is_busy = (latest.is_under_way and self._observed.replicas > 0) or "defaults" in self._choice.cause
        has_harmed = bool(latest.fails_records) and latest.defaults is None
        return goes_on_with(latest, self._choice.revision) and not (is_busy or has_harmed)

    def _stand(self, layer: Layer, stage: Stage) -> None:
        """An app with no pods tries nothing, and must not hold up the others."""
        stage = "apart" if stage == "trying" and not self._observed.replicas else stage
        standing = Standing(layer.version(self._wanted), stage, _order(self._observed), self._held)
        self._waves.note(self._observed.key, layer, standing)


def _last_try(rollouts: list[Attempt], layer: Layer, wanted: AppDefaults) -> Attempt | None:
    """Of the layer's latest version, unless the app has had another since."""
    found = next((each for each in reversed(rollouts) if each.cause == layer.cause), None)
    return found if found and found.defaults == layer.version(wanted) else None


def _verdict(attempt: Attempt | None) -> Stage:
    if attempt is None or not attempt.in_wave:
        return "apart"
    return "failed" if attempt.has_failed else "passed" if attempt.state == "Complete" else "apart"


def _is_running(observed: Observed) -> bool:
    ready = observed.status.condition("Ready")
    return ready is not None and ready.reason in ("Running", "Resizing")


def _order(observed: Observed) -> tuple[int, int]:
    """Small apps go first, unless an annotation says otherwise."""
    rank = 0
    with contextlib.suppress(ValueError):
        rank = int(annotations_of(observed.resource).get(WAVE_ORDER_ANNOTATION, 0))
    return rank, observed.replicas
