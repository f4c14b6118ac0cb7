"""How the versions that one pod has found become those of its revision."""

from dataclasses import replace

from headrace.model.packages import MAX_PINS_LENGTH, PINS_FILE_VARIABLE
from headrace_operator.kinds import CONFIG_MAP, PINS_ANNOTATION, POD, REMINDED_AT_ANNOTATION
from headrace_operator.observed import annotations_of, container_in
from headrace_operator.plan.actions import Patch
from tests.unit.operator.builders import (
    DEFAULTS,
    annotated,
    applied,
    applied_stateful_set,
    edited,
    planned,
    pod,
    revision,
    running_app,
    with_pods,
)
from tests.unit.operator.world import World

OLD, NEW = '["tide==1.0"]', '["tide==2.0"]'
APP = running_app(requirements=["tide"])
CURRENT = revision(APP)


def installing(ordinal, found=None, told=None, of=CURRENT, **traits):
    instance = pod(ordinal, of, ready=False, idle=True, **traits)
    instance.report.pins = found
    if told:
        instance.pod["metadata"]["annotations"][PINS_ANNOTATION] = told
    return instance


def pinned(pins):
    [config_map] = APP.config_maps
    metadata = config_map["metadata"] | {"annotations": annotations_of(config_map) | {PINS_ANNOTATION: pins}}
    return replace(APP, config_maps=(config_map | {"metadata": metadata},))


def pin_patches(observed):
    patches = (each for each in planned(observed).actions if isinstance(each, Patch))
    return [each for each in patches if PINS_ANNOTATION in each.metadata["annotations"]]


def told(observed):
    return [(each.name, each.metadata["annotations"][PINS_ANNOTATION]) for each in pin_patches(observed)]


def test_the_first_versions_are_stored_before_any_pod_is_told():
    observed = with_pods(APP, installing(0, OLD), installing(1, NEW))
    assert told(observed) == [(f"app-{CURRENT}", OLD), ("app-0", OLD), ("app-1", OLD)]
    stored, *others = pin_patches(observed)
    assert (stored.kind, {each.kind for each in others}) == (CONFIG_MAP, {POD})
    # So of two operators that each chose, only one gets to tell the pods.
    assert stored.metadata["resourceVersion"] == "7"
    assert applied_stateful_set(observed) is None


def test_stored_versions_outrank_a_later_pods_and_go_into_the_template_of_the_same_revision():
    observed = with_pods(pinned(OLD), installing(0, told=OLD), installing(1, NEW))
    assert told(observed) == [("app-1", OLD)]
    assert annotations_of(applied_stateful_set(observed)["template"])[PINS_ANNOTATION] == OLD
    assert revision(observed) == CURRENT


def test_a_config_map_that_was_made_anew_gets_the_versions_back():
    from_a_pod = with_pods(APP, installing(0, NEW), installing(1, told=OLD))
    assert told(from_a_pod) == [(f"app-{CURRENT}", OLD), ("app-0", OLD)]
    from_the_template = replace(applied(pinned(OLD)), config_maps=APP.config_maps)
    assert told(with_pods(from_the_template, installing(0, NEW))) == [(f"app-{CURRENT}", OLD), ("app-0", OLD)]


def test_a_new_revision_finds_its_own_versions_and_a_return_gets_the_old_ones():
    first = with_pods(applied(pinned(OLD)), installing(0, told=OLD))
    second = applied(edited(first, requirements=["tide", "moon"]))
    assert PINS_ANNOTATION not in annotations_of(second.template)
    second = with_pods(second, installing(0, told=OLD), installing(1, NEW, of=revision(second)))
    assert told(second) == [(f"app-{revision(second)}", NEW), ("app-1", NEW)]
    back = with_pods(edited(second, requirements=["tide"]))
    assert annotations_of(applied_stateful_set(back)["template"])[PINS_ANNOTATION] == OLD


def test_nothing_is_taken_from_a_pod_that_stops_or_that_says_too_much():
    too_long = "x" * (MAX_PINS_LENGTH + 1)
    assert told(with_pods(APP, installing(0, OLD, terminating=True), installing(1, too_long))) == []


def test_pods_are_told_though_a_later_edit_is_refused():
    observed = edited(with_pods(APP, installing(0, OLD)), requirements=["--pre"])
    assert planned(observed).refusal.reason == "InvalidSpec"
    assert told(observed) == [(f"app-{CURRENT}", OLD), ("app-0", OLD)]


def test_a_pod_that_has_not_seen_its_versions_is_touched():
    observed = with_pods(pinned(OLD), installing(0, OLD, told=OLD), installing(1, told=OLD))
    assert {name: [*each] for name, each in annotated(observed).items()} == {
        "app-0": [REMINDED_AT_ANNOTATION]
    }


def test_only_an_app_with_requirements_gets_the_platforms_index_and_a_file_for_versions():
    world = World()
    index = {"url": "https://index.example/simple", "username": "u", "password": {"secret": "index"}}
    world.defaults = type(DEFAULTS)(DEFAULTS.image, installation={"packageIndex": index})
    for requirements in ([], ["tide"]):
        spec = world.add(f"app{len(requirements)}", requirements=requirements).observed.template["spec"]
        has_secret = any(each["name"] == "secrets" for each in spec["volumes"])
        has_file = any(each["name"] == PINS_FILE_VARIABLE for each in container_in(spec)["env"])
        assert (has_secret, has_file) == (bool(requirements), bool(requirements))
