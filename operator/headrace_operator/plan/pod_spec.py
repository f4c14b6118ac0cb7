"""The pod that runs one instance."""

from headrace.model.app import StreamApp, StreamAppSpec
from headrace.model.credentials import SECRETS_DIR, credentials_in
from headrace.model.packages import PACKAGES_DIR_VARIABLE, PINS_FILE_VARIABLE
from headrace.model.revisions import MANIFEST_DIR, MANIFEST_FILE, AppDefaults
from headrace_operator.kinds import PINS_ANNOTATION, THREADS_ANNOTATION, ZONE_ANNOTATION, Json
from headrace_operator.observed import CONTAINER_NAME, container_in
from headrace_operator.plan.overlay import overlay
from headrace_operator.plan.placement import spreading

HTTP_PORT = 8080
STATE_VOLUME = "state"
_USER = 65532
_POD_INFO_DIR = "/etc/headrace/pod"
_STATE_DIR = "/var/lib/headrace"
# A pod exits as soon as it has handed over, so only one with much state takes this long.
_GRACE_SECONDS = 300
_KUBERNETES_GRACE_SECONDS = 30
# For the last commit, and for leaving the group.
_STOP_SECONDS = 15
_UNHEALTHY_GRACE_SECONDS = 60
# A pod that requests nothing is the first to be evicted, and gets no CPU on a busy node.
_REQUESTS = {"cpu": "100m", "memory": "256Mi"}


def pod_spec(spec: StreamAppSpec, defaults: AppDefaults, config_map: str) -> Json:
    """What a revision's id is a hash of. A change to it makes an upgrade of the operator roll every app."""
    return dict(overlay(_generated(spec, defaults, config_map), _template(spec)))


def instance_spec(app: StreamApp, defaults: AppDefaults, config_map: str) -> Json:
    """The same, with settings that are not worth a restart. A pod gets them when it is next replaced."""
    generated, template = _generated(app.spec, defaults, config_map), _template(app.spec)
    grace = template.get("terminationGracePeriodSeconds", _GRACE_SECONDS)
    grace = grace if isinstance(grace, int) else _KUBERNETES_GRACE_SECONDS
    # An older image would refuse a flag that it does not know.
    env: list[Json] = [
        {"name": "HEADRACE_NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        {"name": "HEADRACE_ZONE_FILE", "value": f"{_POD_INFO_DIR}/zone"},
        {"name": "HEADRACE_CGROUP", "value": "/sys/fs/cgroup"},
        {"name": "HEADRACE_LAST_WORDS_FILE", "value": "/dev/termination-log"},
    ]
    if (hand_over := max(grace - _STOP_SECONDS, grace // 2)) > 0:
        env.append({"name": "HEADRACE_HAND_OVER_WITHIN", "value": f"{hand_over}s"})
    pod_info = {"threads": THREADS_ANNOTATION, "zone": ZONE_ANNOTATION}
    if app.spec.requirements:
        pod_info["pins"] = PINS_ANNOTATION
        env.append({"name": PINS_FILE_VARIABLE, "value": f"{_POD_INFO_DIR}/pins"})
    given = {each.name for each in app.spec.env or ()}
    container: Json = {
        "name": CONTAINER_NAME,
        "env": [each for each in env if each["name"] not in given],
        # A pod that hangs hands nothing over.
        "livenessProbe": {"terminationGracePeriodSeconds": max(1, min(grace, _UNHEALTHY_GRACE_SECONDS))},
    }
    if app.spec.resources is None and "resources" not in container_in(template) | template:
        container["resources"] = {"requests": _REQUESTS}
    settings = {
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "containers": [container],
        "volumes": [_pod_info(**pod_info)],
        **spreading(app.metadata.name, template),
    }
    return dict(overlay(overlay(generated, settings), template))


def _template(spec: StreamAppSpec) -> Json:
    return (spec.pod_template and spec.pod_template.spec) or {}


def _pod_info(**annotations: str) -> Json:
    items = [
        {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['{annotation}']"}}
        for file, annotation in annotations.items()
    ]
    return {"name": "pod-info", "downwardAPI": {"items": items}}


def _generated(spec: StreamAppSpec, defaults: AppDefaults, config_map: str) -> Json:
    volumes: list[Json] = [
        {"name": "manifest", "configMap": {"name": config_map}},
        _pod_info(threads=THREADS_ANNOTATION),
        {"name": "tmp", "emptyDir": {}},
    ]
    if spec.storage is None:
        volumes.append({"name": STATE_VOLUME, "emptyDir": {}})
    if secrets := _secrets(spec):
        volumes.append({"name": "secrets", "projected": {"sources": secrets}})
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 60,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(spec, defaults)],
        "volumes": volumes,
    }


def _container(spec: StreamAppSpec, defaults: AppDefaults) -> Json:
    own = {"POD_NAME": "metadata.name"} | ({"POD_IP": "status.podIP"} if spec.queries else {})
    env: list[Json] = [
        {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in own.items()
    ]
    if spec.requirements:
        env.append({"name": PACKAGES_DIR_VARIABLE, "value": f"{_STATE_DIR}/.packages"})
    generated = {
        "name": CONTAINER_NAME,
        "image": spec.image or defaults.image,
        "args": [
            *("run", f"{MANIFEST_DIR}/{MANIFEST_FILE}"),
            *("--state-dir", _STATE_DIR),
            *("--http-port", str(HTTP_PORT)),
            *("--instance-name", "$(POD_NAME)"),
            *("--threads-file", f"{_POD_INFO_DIR}/threads"),
            *("--log-format", "json"),
            *(("--advertised-address", "$(POD_IP)") if spec.queries else ()),
        ],
        "env": env,
        "ports": [{"name": "http", "containerPort": HTTP_PORT, "protocol": "TCP"}],
        "startupProbe": _probe("/healthz", period=1, failures=300),
        "livenessProbe": _probe("/healthz", period=10, failures=3),
        "readinessProbe": _probe("/readyz", period=2, failures=2),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "manifest", "mountPath": MANIFEST_DIR, "readOnly": True},
            {"name": "pod-info", "mountPath": _POD_INFO_DIR, "readOnly": True},
            {"name": STATE_VOLUME, "mountPath": _STATE_DIR},
            {"name": "tmp", "mountPath": "/tmp"},
            *([{"name": "secrets", "mountPath": SECRETS_DIR, "readOnly": True}] if _secrets(spec) else []),
        ],
    }
    chosen = spec.model_dump(by_alias=True, exclude_none=True, include={"env", "resources"})
    for quantities in chosen.get("resources", {}).values():
        quantities.update({name: str(quantity) for name, quantity in quantities.items()})
    return dict(overlay(generated, {**chosen, "imagePullPolicy": defaults.image_pull_policy}))


def _secrets(spec: StreamAppSpec) -> list[Json]:
    """Optional, so that the pod starts and says which one is missing. The kubelet adds it once it exists."""
    keys = sorted({(each.secret, each.key) for each in credentials_in(spec) if each.secret})
    return [
        {"secret": {"name": name, "items": [{"key": key, "path": f"{name}/{key}"}], "optional": True}}
        for name, key in keys
    ]


def _probe(path: str, period: int, failures: int) -> Json:
    return {
        "httpGet": {"path": path, "port": HTTP_PORT},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }
