"""Notes when a new revision has changed an app's state so that the last good one would misread it."""

from headrace.model.app import StreamApp
from headrace_operator.observed import Instance, Observed
from headrace_operator.rollouts.history import stored_revision
from headrace_operator.status import Attempt

_MOST_STORES = 100


def with_traits(attempt: Attempt, observed: Observed) -> Attempt:
    """Keeps what its pods say of their state, for when they have gone."""
    for instance in _pods(observed, attempt):
        if instance.has_old_runtime:
            return attempt.but(first_runtime=True)
        if (stores := _stores(instance)) is not None and len(stores) <= _MOST_STORES:
            names = [name[:250] for name in stores]
            return attempt.but(stores=names, store_versions=_versions(instance) or None)
    return attempt


def why_no_return(good: Attempt, attempt: Attempt, observed: Observed) -> str | None:
    """Edits that misread a store are refused in both directions, which leaves these cases."""
    for instance in filter(_may_have_written, _pods(observed, attempt)):
        if good.first_runtime and instance.hands_over:
            return "its runtime cannot read what the new one has stored"
        if dropped := _dropped(good, instance, observed):
            return f"its store {dropped[0]!r} lacks the records that were processed without it"
        if raised := _raised(good, instance):
            return f"its store {raised[0]!r} has values of a later version than it knows"
    return None


def _pods(observed: Observed, attempt: Attempt) -> list[Instance]:
    return [each for each in observed.instances if each.revision == attempt.revision]


def _stores(instance: Instance) -> list[str] | None:
    return next((thread.stores for thread in instance.threads if thread.stores is not None), None)


def _versions(instance: Instance) -> dict[str, int]:
    return next((thread.store_versions for thread in instance.threads if thread.store_versions), {})


def _raised(good: Attempt, instance: Instance) -> list[str]:
    known = good.store_versions or {}
    raised = (name for name, version in _versions(instance).items() if version > known.get(name, 1))
    return sorted(name for name in raised if good.stores is None or name in good.stores)


def _may_have_written(instance: Instance) -> bool:
    """One that has crashed may have done so between two looks."""
    has_crashed = instance.container_status.get("restartCount") or instance.outcomes
    return bool(has_crashed) or any(thread.total_tasks is not None for thread in instance.threads)


def _dropped(good: Attempt, instance: Instance, observed: Observed) -> list[str]:
    if good.stores is not None and (stores := _stores(instance)) is not None:
        return sorted(set(good.stores) - set(stores))
    # Pods that do not name their stores can drop one only if the spec allows it.
    if not isinstance(app := observed.app, StreamApp):
        return []
    earlier = stored_revision(observed, good.revision, app)
    return sorted(set(app.spec.discard_stores) - set(earlier.app.spec.discard_stores if earlier else ()))
