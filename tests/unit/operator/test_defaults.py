import json

import msgspec
import pytest

from headrace._errors import InvalidSpecError
from headrace.model.report import Problem
from headrace.model.revisions import MADE_FROM_ANNOTATION, RESTARTED_AT_ANNOTATION, AppDefaults
from headrace_operator.defaults.fields import merged_field, read_defaults
from headrace_operator.defaults.layers import INSTALLATION
from headrace_operator.defaults.namespaces import defaults_in
from headrace_operator.defaults.waves import Standing, Waves
from headrace_operator.kinds import WAVE_ORDER_ANNOTATION, AppKey
from tests.samples import ROOT
from tests.unit.operator.builders import DEFAULTS
from tests.unit.operator.world import World

LOGIN = {"mechanism": "PLAIN", "username": "u", "password": {"secret": "s"}}
KAFKA = {"bootstrapServers": "shared:9092", "sasl": LOGIN, "config": {"a": "1"}}
ONE = {"instances": 1}


@pytest.mark.parametrize(
    ("field", "default", "own", "merged"),
    [
        ("kafka", KAFKA, None, KAFKA),
        ("kafka", KAFKA, {"config": {"b": "2"}}, KAFKA | {"config": {"a": "1", "b": "2"}}),
        ("kafka", KAFKA, {"bootstrapServers": "shared:9092"}, KAFKA),
        ("kafka", KAFKA, {"bootstrapServers": "other:9092"}, {"bootstrapServers": "other:9092"}),
        (
            "kafka",
            KAFKA,
            {"sasl": {"mechanism": "OAUTHBEARER"}},
            KAFKA | {"sasl": {"mechanism": "OAUTHBEARER"}},
        ),
        ("schemaRegistry", {"url": "http://a", "username": "u"}, {"url": "http://b"}, {"url": "http://b"}),
        (
            "resources",
            {"requests": {"cpu": 1, "memory": "1Gi"}},
            {"limits": {"memory": "256Mi"}},
            {"requests": {"cpu": 1}, "limits": {"memory": "256Mi"}},
        ),
        ("resources", {"requests": {"cpu": 1}}, {}, {}),
        (
            "env",
            [{"name": "A", "value": "1"}, {"name": "B"}],
            [{"name": "A"}],
            [{"name": "A"}, {"name": "B"}],
        ),
        ("rollout", {"soak": "5m"}, {"onFailure": "pause"}, {"soak": "5m", "onFailure": "pause"}),
        (
            "podTemplate",
            {"spec": {"securityContext": {"runAsUser": None}, "nodeSelector": {"a": "1"}}},
            {"spec": {"nodeSelector": None}},
            {"spec": {"securityContext": {"runAsUser": None}, "nodeSelector": None}},
        ),
    ],
)
def test_an_apps_own_fields_are_laid_over_the_namespaces_and_those_over_the_installations(
    field, default, own, merged
):
    assert merged_field(field, {field: own}, AppDefaults("image", None, {field: default})) == merged
    assert merged_field(field, {}, AppDefaults("image", None, {field: default}, {field: own})) == merged


@pytest.mark.parametrize(
    "text",
    [
        "rollout: {soak: 5m}",
        "\ufeffrollout:\r\n  soak: 5m\r\n",
        '{"rollout": {"soak": "5m", "onFailure": null}}',
        "---\n# Ours.\nrollout: {soak: 5m}\nkafka:\n---\n",
    ],
)
def test_defaults_are_read_as_people_write_them(text):
    assert read_defaults(text) == {"rollout": {"soak": "5m"}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kafak: {}", "did you mean .*kafka"),
        ("topology: []", "cannot have a default"),
        ("spec: {kafka: {}}", "those that can are kafka"),
        ("rollout: {soak: 5}", "not a duration"),
        ("kafka: {config: {sasl.password: x}}", "sasl.password"),
        ("- a", "one mapping"),
        ("a: [", "line"),
        ("#" * 20_000, "at most 16,384 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_defaults_are_refused_with_the_cause(text, words):
    with pytest.raises(InvalidSpecError, match=words):
        read_defaults(text)


def test_a_config_map_with_another_key_is_not_taken_for_empty():
    assert "it has defaults.yml" in defaults_in({"data": {"defaults.yml": "kafka: {}"}}).message


@pytest.fixture
def world():
    world = World()
    world.images["typo"] = {"waiting": "ImagePullBackOff"}
    world.defaults = AppDefaults("old", None, {"rollout": {"soak": "10s", "progressDeadline": "1m"}})
    return world


def fleet(world, count, **spec):
    return [world.add(f"app-{number:02}", parallelism=ONE, **spec) for number in range(count)]


def set_image(world, image):
    world.defaults = msgspec.structs.replace(world.defaults, image=image)


def test_an_app_with_no_brokers_is_refused_until_a_default_gives_them(world):
    app = world.add(kafka=None)
    assert "no default gives it" in app.status.condition("Accepted").message
    world.namespaces["shop"] = {"kafka": KAFKA}
    world.run(3)
    assert app.status.phase == "Healthy"
    assert "shared:9092" in app.observed.config_maps[0]["data"]["streamapp.json"]


def test_waves_grow_and_each_waits_for_the_last(world):
    apps, starts = fleet(world, 12), {}
    pinned = world.add("pinned", image="mine")
    set_image(world, "new")
    for look in range(120):
        world.run(1)
        starts |= {app: look for app in apps if app not in starts and app.status.rollout.image == "new"}
        if look % 25 == 24:
            world.change_leader()
    waves = [
        sum(abs(start - first) <= 3 for start in starts.values()) for first in sorted(set(starts.values()))
    ]
    assert sorted(set(waves)) == [1, 2, 4, 5]
    assert {(*app.images, app.status.phase) for app in apps} == {("new", "Healthy")}
    assert (len(pinned.status.rollouts), pinned.status.condition("DefaultsPending")) == (1, None)


@pytest.fixture
def stopped(world):
    apps = fleet(world, 4)
    set_image(world, "typo")
    world.run(25)
    return apps


def test_a_wave_stops_at_the_first_app_that_fails_whoever_leads(world, stopped):
    world.change_leader()
    world.run(30)
    first, *others = stopped
    assert (first.ready.reason, first.images) == ("RolloutReverted", ["old"])
    assert {(len(app.status.rollouts), app.status.condition("DefaultsPending").reason) for app in others} == {
        (1, "WaveStopped")
    }


def test_edits_and_new_apps_get_the_old_defaults_while_a_wave_is_stopped(world, stopped):
    for app in stopped[:2]:
        app.edit(commitInterval="2s")
    late = world.add("late")
    world.run(60)
    assert (late.images, late.status.phase) == (["old", "old"], "Healthy")
    assert [(each.state, each.image) for each in stopped[1].status.rollouts] == [("Complete", "old")] * 2
    assert [each.state for each in stopped[0].status.rollouts] == [
        "Complete",
        "Reverted",
        "Complete",
        "Reverted",
    ]
    assert len(stopped[2].status.rollouts) == 1


@pytest.mark.parametrize("image", ["old", "new"])
def test_corrected_defaults_heal_the_app_that_failed(world, stopped, image):
    set_image(world, image)
    world.run(80)
    assert {(*app.images, app.status.phase, app.status.condition("DefaultsPending")) for app in stopped} == {
        (image, "Healthy", None)
    }


@pytest.mark.parametrize("way", ["restart", "pin", "delete"])
def test_a_wave_goes_on_once_the_app_that_failed_has_passed_or_is_out_of_it(world, stopped, way):
    first, *others = stopped
    del world.images["typo"]
    if way == "restart":
        first.observed.resource["metadata"]["annotations"] = {RESTARTED_AT_ANNOTATION: "now"}
    elif way == "pin":
        first.edit(image="old")
    else:
        world.apps.remove(first)
        world.waves.forget(first.observed.key)
    world.run(100)
    assert [app.images for app in others] == [["typo"]] * 3


def test_an_app_that_was_broken_or_suspended_goes_last_and_stops_no_wave(world):
    broken, suspended, healthy, chosen = fleet(world, 4)
    chosen.observed.resource["metadata"]["annotations"] = {WAVE_ORDER_ANNOTATION: "-1"}
    broken.edit(env=[{"name": "A"}], image="typo")
    suspended.edit(suspend=True)
    world.run(25)
    world.namespaces["shop"] = {"env": [{"name": "B"}]}
    world.run(80)
    began = [app.status.rollout.started_at for app in (chosen, healthy, suspended)]
    assert began == sorted(set(began))
    assert [app.status.rollout.cause for app in (broken, suspended, healthy, chosen)] == [
        "NamespaceDefaults"
    ] * 4
    assert (broken.status.rollout.state, broken.status.rollout.in_wave) == ("Reverted", False)


def test_one_namespaces_bad_defaults_hold_up_neither_another_nor_the_installation(world):
    ours = fleet(world, 2)
    theirs = world.add("other", "other", parallelism=ONE)
    world.namespaces |= {"shop": {"image": "typo"}, "other": {"env": [{"name": "A"}]}}
    world.run(40)
    set_image(world, "new")
    world.run(120)
    assert [app.images for app in (*ours, theirs)] == [["new"]] * 3
    assert ours[1].status.condition("DefaultsPending").reason == "WaveStopped"
    assert "typo" not in [each.image for each in ours[1].status.rollouts]


def test_defaults_that_are_spoilt_or_removed_leave_a_running_app_as_it_is(world):
    world.namespaces["shop"] = {"kafka": KAFKA}
    app = world.add(kafka=None)
    for defaults in (Problem("InvalidDefaults", "line 1"), {}):
        world.namespaces["shop"] = defaults
        world.run(5)
        assert (app.status.phase, app.status.condition("DefaultsPending").reason, app.deleted) == (
            "Healthy",
            "InvalidDefaults",
            [],
        )


def test_apps_of_an_operator_that_kept_no_history_take_a_new_image_in_waves_and_can_go_back(world):
    world.defaults = DEFAULTS
    apps = fleet(world, 3)
    for app in apps:
        del app.observed.config_maps[0]["metadata"]["annotations"][MADE_FROM_ANNOTATION]
        app.observed = app.observed.with_status(app.status.model_copy(update={"rollouts": None}))
    world.change_leader()
    set_image(world, "typo")
    world.run(160)
    assert sorted(app.ready.reason for app in apps) == ["RolloutReverted", "Running", "Running"]
    assert [app.images for app in apps] == [[DEFAULTS.image]] * 3


def test_new_defaults_do_not_run_a_spec_again_that_has_harmed_records(world):
    world.images["harmful"] = {"failing": 100}
    app = world.add()
    app.edit(image="harmful")
    world.run(20)
    world.namespaces["shop"] = {"env": [{"name": "A"}]}
    world.run(20)
    assert [each.state for each in app.status.rollouts] == ["Complete", "Reverted"]


def test_new_defaults_wake_each_app_once_and_then_the_one_whose_turn_it_is():
    keys, woken = [AppKey("apps", f"app-{number:02}") for number in range(50)], []
    waves = Waves((), woken.append)
    for key in keys:
        waves.note(key, INSTALLATION, Standing("old"))
    for key in keys:
        waves.note(key, INSTALLATION, Standing("new", "waiting"))
    assert (sorted(woken[:-1]), woken[-1]) == (keys[1:], keys[0])


def test_the_chart_takes_every_field_that_can_have_a_default():
    schema = json.loads((ROOT / "charts/headrace/values.schema.json").read_text())
    with pytest.raises(InvalidSpecError) as refusal:
        read_defaults("zzz: 1")
    fields = set(str(refusal.value).partition("those that can are ")[2].split(", "))
    # The image has a value of its own, appImage.
    assert schema["properties"]["appDefaults"]["properties"].keys() == fields - {"image"}
