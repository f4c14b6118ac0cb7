"""What the operator keeps of an app's revisions, and the `headrace rollout` command reads."""

from typing import Any

import msgspec

from headrace.model.app import GROUP

MANIFEST_DIR = "/etc/headrace/app"
MANIFEST_FILE = "streamapp.json"
MADE_FROM_ANNOTATION = f"{GROUP}/made-from"
RESTARTED_AT_ANNOTATION = "kubectl.kubernetes.io/restartedAt"
CHANGES_WITHOUT_RESTART = {"autoscale", "on_delete", "parallelism", "rollout", "storage", "suspend"}
"""The fields of a spec that are no part of a revision."""


class AppDefaults(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """What a platform team has set for an app."""

    image: str
    image_pull_policy: str | None = None
    installation: dict[str, Any] = {}
    namespace: dict[str, Any] = {}
    """Fields of a spec. The namespace's are laid over the installation's, and the app's over both."""


class MadeFrom(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """An annotation of a revision's ConfigMap. With the manifest in that, it is enough to go back."""

    defaults: AppDefaults
    restarted_at: str | None = None
    own: dict[str, Any] = {}
    """The fields that defaults went into, as the user had them. None for one that the user left out."""
