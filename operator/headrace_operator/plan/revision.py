"""A revision: the part of a StreamApp that a pod cannot change without being replaced."""

import hashlib
import json
import re
from dataclasses import dataclass

from headrace.model.app import StreamApp
from headrace.model.revisions import CHANGES_WITHOUT_RESTART, MadeFrom
from headrace_operator.plan.pod_spec import pod_spec

# Pods read the manifest as YAML, which refuses or folds these unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Revision:
    id: str
    manifest: str
    app: StreamApp
    """With the platform's defaults in it."""
    made_from: MadeFrom

    @property
    def image(self) -> str:
        return self.app.spec.image or self.made_from.defaults.image


def revision_for(app: StreamApp, made_from: MadeFrom) -> Revision:
    # The model's defaults are left out, so that a field added by a later release neither restarts the
    # pods nor reaches an older image that would refuse it.
    resource = app.model_dump(
        mode="json",
        by_alias=True,
        exclude_defaults=True,
        exclude={"spec": CHANGES_WITHOUT_RESTART, "status": True},
    )
    text = json.dumps(resource, indent=1, ensure_ascii=False)
    manifest = _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    pod = pod_spec(app.spec, made_from.defaults, config_map="")
    return Revision(digest([manifest, pod, made_from.restarted_at]), manifest, app, made_from)


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:10]
