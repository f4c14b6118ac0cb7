"""What the operator was installed with."""

from dataclasses import dataclass

import msgspec

from headrace._errors import HeadraceError, InvalidSpecError
from headrace.model.revisions import AppDefaults
from headrace_operator.defaults.fields import read_defaults
from headrace_operator.kinds import NETWORK_POLICY, WATCHED, Json, Kind


@dataclass(frozen=True)
class Installation:
    defaults: AppDefaults
    namespaces: list[str]
    """Empty means all."""
    peers: list[Json] | None = None
    """Who may reach the apps' port. With None, apps get no NetworkPolicy."""

    @classmethod
    def of(
        cls, namespaces: list[str], image: str, pull_policy: str | None, defaults: str, peers: str | None
    ) -> "Installation":
        try:
            fields = read_defaults(defaults)
        except InvalidSpecError as error:
            raise HeadraceError(f"--app-defaults: {error}") from None
        try:
            allowed = None if peers is None else msgspec.json.decode(peers, type=list[Json])
        except msgspec.DecodeError as error:
            raise HeadraceError(f"--network-policy-from takes a JSON list of peers: {error}") from None
        return cls(AppDefaults(image, pull_policy, fields), sorted(set(namespaces)), allowed or None)

    @property
    def watched(self) -> tuple[Kind, ...]:
        return (*WATCHED, NETWORK_POLICY) if self.peers else WATCHED
