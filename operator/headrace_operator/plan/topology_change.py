"""Refuses a topology that would misread or strand state, before a working pod is given up for it.

Pods judge this too, from the record that they keep in Kafka. So what the operator cannot see, an entrypoint
or the past of an app with no working pod, is left to them.
"""

import msgspec

from headrace._errors import IncompatibleChangeError
from headrace.model.report import Problem
from headrace.model.signatures import Signature, comparable, in_brief, misreadings, strandings
from headrace_operator.observed import Observed, revision_of
from headrace_operator.plan.revision import Revision, digest
from headrace_operator.status import MAX_STATE_LAYOUTS


def incompatibility(observed: Observed, revision: Revision) -> Problem | None:
    app, working = revision.app, observed.working_stores
    if app.spec.suspend or not working or revision.id in working:
        return None
    old = working.get(revision_of(observed.template), next(iter(working.values())))
    if old is None or (new := observed.wanted_stores) is None:
        return None
    refused = list(misreadings({each.key: each for each in old}, new))
    # A revert may drop what a later topology added.
    if _layout(new) not in state_layouts(observed):
        refused += strandings(old, new, app.spec.discard_stores)
    error = IncompatibleChangeError(in_brief(refused))
    return Problem(error.reason, str(error)) if refused else None


def state_layouts(observed: Observed) -> list[str]:
    """Those that have run, up to now."""
    running = [_layout(each) for each in observed.working_stores.values() if each is not None]
    return list(dict.fromkeys([*(observed.status.state_layouts or ()), *running]))[-MAX_STATE_LAYOUTS:]


def _layout(stored: list[Signature]) -> str:
    return digest(msgspec.to_builtins(comparable(stored)))
