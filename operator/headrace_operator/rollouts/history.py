"""An app's rollouts, which are in its status, and their revisions, which are in its ConfigMaps."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import msgspec

from headrace._errors import InvalidSpecError
from headrace.model.app import StreamApp
from headrace.model.manifest import parse_app
from headrace.model.report import Problem
from headrace.model.revisions import (
    CHANGES_WITHOUT_RESTART,
    MADE_FROM_ANNOTATION,
    MANIFEST_FILE,
    AppDefaults,
    MadeFrom,
)
from headrace.model.rollout import Rollout
from headrace_operator.defaults.fields import own_fields, with_defaults
from headrace_operator.kinds import CONFIG_MAP
from headrace_operator.observed import Observed, annotations_of, container_in, revision_of
from headrace_operator.plan.actions import Action, Patch
from headrace_operator.plan.revision import Revision, digest, revision_for
from headrace_operator.status import MAX_ROLLOUTS, Attempt, last_good

_MAX_OWN_BYTES = 128 << 10


def revision_with(observed: Observed, app: StreamApp, defaults: AppDefaults) -> Revision:
    """Of the spec as it is now. Raises InvalidSpecError."""
    spec = observed.resource["spec"]
    # Without them an undo still works, but writes the defaults into the spec.
    own = fields if len(json.dumps(fields := own_fields(spec, defaults))) <= _MAX_OWN_BYTES else {}
    return revision_for(with_defaults(app, spec, defaults), MadeFrom(defaults, observed.restarted_at, own))


def rollouts_of(observed: Observed, now: datetime) -> list[Attempt]:
    """An app that has pods but no record, as after an upgrade of the operator, is taken to be good."""
    if observed.status.rollouts:
        return list(observed.status.rollouts)
    if (revision := revision_of(observed.template)) is None:
        return []
    is_whole = all(each.revision == revision for each in observed.instances)
    image = container_in(observed.template["spec"]).get("image")
    state = "Complete" if is_whole else "Progressing"
    found = {"number": 1, "revision": revision, "state": state, "image": image}
    return [Attempt.model_validate({**found, "started_at": now.replace(microsecond=0)})]


def limits_hash(revision: Revision) -> str:
    settings = revision.app.spec.rollout or Rollout()
    return digest([settings.soak_s, settings.deadline_s, float(settings.max_error_percent)])


def goes_on_with(attempt: Attempt, revision: Revision | Problem) -> bool:
    """Whether it is an attempt at this revision. One that has failed is tried again under other limits."""
    if not isinstance(revision, Revision) or attempt.revision != revision.id:
        return False
    return not attempt.has_failed or attempt.settings == limits_hash(revision)


def with_attempt(rollouts: Sequence[Attempt], attempt: Attempt) -> list[Attempt]:
    earlier = [
        each.but(state="Superseded", baseline=None, soaking_since=None, before_canary=None)
        if each.is_under_way
        else each.but(baseline=None)
        for each in rollouts
    ]
    if len(earlier) >= MAX_ROLLOUTS:
        earlier.remove(next(each for each in earlier if each is not last_good(earlier)))
    return [*earlier, attempt]


def kept_revisions(rollouts: Sequence[Attempt]) -> set[str]:
    """Those that an app could go back to, and the latest."""
    return {each.revision for each in rollouts if each.state == "Complete" or each is rollouts[-1]}


def made_from(observed: Observed, revision: str) -> MadeFrom | None:
    config_map = observed.config_map(revision)
    text = annotations_of(config_map).get(MADE_FROM_ANNOTATION, "") if config_map else ""
    try:
        return msgspec.json.decode(text, type=MadeFrom)
    except msgspec.DecodeError:
        return None


def defaults_in_pods(observed: Observed, revision: str) -> AppDefaults | None:
    """What an operator that kept no record had been installed with. It had no other defaults."""
    specs = [each.pod["spec"] for each in observed.instances if each.revision == revision]
    if revision_of(observed.template) == revision:
        specs.insert(0, observed.template["spec"])
    container = container_in(specs[0]) if specs else {}
    return AppDefaults(container["image"], container.get("imagePullPolicy")) if "image" in container else None


def record_origin(observed: Observed, good: Attempt | None) -> list[Action]:
    """For such an operator's revision, while its pods still tell."""
    config_map = observed.config_map(good.revision) if good else None
    if good is None or config_map is None or made_from(observed, good.revision):
        return []
    if (defaults := defaults_in_pods(observed, good.revision)) is None:
        return []
    text = msgspec.json.encode(MadeFrom(defaults, observed.restarted_at)).decode()
    return [Patch(CONFIG_MAP, config_map["metadata"]["name"], {"annotations": {MADE_FROM_ANNOTATION: text}})]


def stored_revision(observed: Observed, revision: str, current: StreamApp) -> Revision | None:
    """An earlier revision, at the size that `current` asks for. None if its ConfigMap is gone or spoilt."""
    config_map, origin = observed.config_map(revision), made_from(observed, revision)
    manifest = config_map.get("data", {}).get(MANIFEST_FILE, "") if config_map else ""
    if origin is None or (app := _parsed(manifest)) is None:
        return None
    spec = app.spec.model_copy(update={name: getattr(current.spec, name) for name in CHANGES_WITHOUT_RESTART})
    return Revision(revision, manifest, current.model_copy(update={"spec": spec}), origin)


@lru_cache(maxsize=32)
def _parsed(manifest: str) -> StreamApp | None:
    try:
        return parse_app(msgspec.json.decode(manifest, type=dict))
    except (msgspec.DecodeError, InvalidSpecError):
        return None
