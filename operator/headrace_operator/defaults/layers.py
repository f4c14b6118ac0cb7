"""The two layers of defaults. Each changes by itself, and has waves of its own."""

from dataclasses import dataclass

from msgspec.structs import replace

from headrace.model.revisions import AppDefaults
from headrace_operator.plan.revision import digest
from headrace_operator.status import Cause


@dataclass(frozen=True)
class Layer:
    cause: Cause
    owner: str
    fields: tuple[str, ...]

    def version(self, defaults: AppDefaults) -> str:
        return digest([getattr(defaults, name) for name in self.fields])

    def taken(self, into: AppDefaults, source: AppDefaults) -> AppDefaults:
        return replace(into, **{name: getattr(source, name) for name in self.fields})


INSTALLATION = Layer("InstallationDefaults", "installation", ("image", "image_pull_policy", "installation"))
NAMESPACE = Layer("NamespaceDefaults", "namespace", ("namespace",))
LAYERS = {layer.cause: layer for layer in (INSTALLATION, NAMESPACE)}
