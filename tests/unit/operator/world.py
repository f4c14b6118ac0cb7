"""Apps whose plans are carried out on paper: pods appear at once, ready, and stop when they are told to."""

import copy
from dataclasses import replace
from datetime import timedelta

from headrace.model.report import Outcome
from headrace_operator.autoscale.review import Review
from headrace_operator.defaults.waves import Waves
from headrace_operator.kinds import CONFIG_MAP, POD, THREADS_ANNOTATION
from headrace_operator.observed import annotations_of, container_in, revision_of
from headrace_operator.plan.actions import Apply, Delete, Patch
from headrace_operator.plan.conditions import status_for
from headrace_operator.plan.planner import plan
from headrace_operator.progress import Progress
from headrace_operator.rollouts.course import steer
from headrace_operator.rollouts.tallies import Tallies
from tests.unit.operator.builders import DEFAULTS, NOW, checked_app, edited, new_app, pod, stored

RECORDS_PER_LOOK = 100
_FIELDS = {"StatefulSet": "stateful_set", "Service": "service", "PodDisruptionBudget": "disruption_budget"}


class PaperApp:
    def __init__(self, name, namespace, **spec):
        observed = new_app(**spec)
        observed.resource["metadata"] |= {"name": name, "namespace": namespace}
        self.observed = replace(observed, app=checked_app(observed.resource))
        self.pods = {}
        self.deleted = []
        self.forget()

    def forget(self):
        self._progress, self._tallies = Progress(), Tallies()

    def edit(self, **spec):
        self.observed = edited(self.observed, **spec)

    @property
    def status(self):
        return self.observed.status

    @property
    def ready(self):
        return self.status.condition("Ready")

    @property
    def images(self):
        return [each["image"] for _, each in sorted(self.pods.items())]

    def look(self, world):
        observed = replace(
            self.observed, instances=tuple(self._instance(n, world) for n in sorted(self.pods))
        )
        observed = self._tallies.add_to(observed, world.now.timestamp())
        rollout = observed.status.rollout.number if observed.is_rolling else None
        observed = replace(observed, progress_at=self._progress.note(observed.instances, world.now, rollout))
        of_namespace = world.namespaces.get(observed.key.namespace, {})
        course = steer(observed, world.defaults, of_namespace, world.waves, world.now)
        world.waves.seen(observed.key)
        planned = plan(observed, course, world.now)
        self.observed = observed.with_status(status_for(observed, course, planned, Review(), world.now))
        for action in planned.actions:
            self._carry_out(action)
        template = self.observed.template
        self.pods = {n: each for n, each in self.pods.items() if n < self.observed.replicas}
        for ordinal in set(range(self.observed.replicas)) - self.pods.keys():
            image = container_in(template["spec"])["image"]
            made = {
                "revision": revision_of(template),
                "image": image,
                "annotations": annotations_of(template),
            }
            self.pods[ordinal] = {**made, "since": world.now, "outcome": Outcome()}

    def _instance(self, ordinal, world):
        state = self.pods[ordinal]
        traits = dict(world.images.get(state["image"], {}))
        failing = traits.pop("failing", 0) + world.bad_input
        threads = max(0, int(state["annotations"][THREADS_ANNOTATION]))
        age = (NOW - state["since"]).total_seconds()
        instance = pod(
            ordinal,
            state["revision"],
            threads=threads,
            image=state["image"],
            ready_for=age,
            total_tasks=1,
            **traits,
        )
        name = f"{self.observed.key.name}-{ordinal}"
        instance.pod["metadata"] |= {
            "name": name,
            "uid": f"{name}-{age}",
            "annotations": dict(state["annotations"]),
        }
        instance.container_status["containerID"] = instance.uid
        if instance.works:
            state["outcome"] = Outcome(
                state["outcome"].records + RECORDS_PER_LOOK, state["outcome"].failed + failing
            )
        if instance.report and state["outcome"].records:
            instance.report.outcomes = {f"in/{ordinal}": state["outcome"]}
        return instance

    def _carry_out(self, action):
        observed = self.observed
        match action:
            case Apply(kind, body) if kind == CONFIG_MAP:
                others = [
                    each
                    for each in observed.config_maps
                    if each["metadata"]["name"] != body["metadata"]["name"]
                ]
                self.observed = replace(observed, config_maps=(*others, stored(copy.deepcopy(body))))
            case Apply(kind, body):
                self.observed = replace(observed, **{_FIELDS[kind.name]: stored(copy.deepcopy(body))})
            case Delete(kind, name) if kind == CONFIG_MAP:
                self.observed = replace(
                    observed,
                    config_maps=tuple(it for it in observed.config_maps if it["metadata"]["name"] != name),
                )
            case Delete(kind, name) if kind == POD:
                self.deleted.append(name)
                del self.pods[int(name.rpartition("-")[2])]
            case Patch(kind, name, metadata) if kind == POD:
                state = self.pods[int(name.rpartition("-")[2])]
                state["annotations"] = {
                    k: v for k, v in (state["annotations"] | metadata["annotations"]).items() if v
                }
            case Patch(kind, name, metadata) if kind == CONFIG_MAP:
                observed.config_map(name.rpartition("-")[2])["metadata"]["annotations"] |= metadata[
                    "annotations"
                ]
            case _:
                raise AssertionError(action)


class World:
    def __init__(self):
        self.now = NOW
        self.defaults = DEFAULTS
        self.namespaces = {}
        self.images = {}
        """By image, the traits of its pods, and as `failing` how many records in a hundred they fail."""
        self.bad_input = 0
        self.apps = []
        self.waves = Waves((), lambda _: None)

    def add(self, name="app", namespace="shop", **spec):
        self.apps.append(app := PaperApp(name, namespace, **spec))
        self.run(3)
        return app

    def change_leader(self):
        self.waves = Waves((app.observed.key for app in self.apps), lambda _: None)
        self.apps.reverse()
        for app in self.apps:
            app.forget()

    def run(self, looks):
        """They are 5 s apart."""
        for _ in range(looks):
            self.now += timedelta(seconds=5)
            for app in self.apps:
                app.look(self)
