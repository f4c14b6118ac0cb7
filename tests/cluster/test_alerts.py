"""The chart's alerts on made-up series, judged by Prometheus' own tool. No cluster is started."""

import json
import re

import jsonschema
import pytest
import yaml

from tests.harness.grafana import grafana_schema
from tests.harness.processes import CommandFailed
from tests.monitoring import EVERYTHING, PAGE, promtool, rendered, write_rules

FLAT, RISING = "5+0x60", "0+10x60"
ZERO, ONE = "0+0x60", "1+0x60"
OPERATOR_UP = {'headrace_operator_leader{pod="a"}': ONE, 'headrace_operator_leader{pod="b"}': ZERO}
APP = 'namespace="shop", app="orders"'


def condition(name, reason):
    return f'headrace_operator_condition{{{APP}, type="{name}", reason="{reason}"}}'


def rollout(state):
    return f'headrace_operator_rollout{{{APP}, revision="a", state="{state}"}}'


# Each case: the series, a sample a minute, and the alerts that fire at the 30th minute. No others may.
CASES = {
    "healthy": (
        {
            "lag_records": FLAT,
            "lag_seconds": ONE,
            "commits_total": RISING,
            "thread_restarts_total": FLAT,
            "start_time_seconds": FLAT,
            "dead_letters_total": ZERO,
            "operator_hot_partitions": ZERO,
            "operator_target_lag_seconds": FLAT,
            "operator_wanted_instances": ONE,
            "operator_ready_instances": ONE,
            "operator_wanted_standbys": FLAT,
            "operator_warm_standbys": FLAT,
            "operator_lag_known": ONE,
            "out_of_memory_kills_total": FLAT,
            condition("Accepted", "Applied"): ONE,
            rollout("Complete"): ONE,
        },
        [],
    ),
    "idle": ({"lag_records": ZERO, "commits_total": FLAT}, []),
    "asleep": (
        {"operator_wanted_instances": ZERO, "operator_ready_instances": ZERO, "operator_lag_known": ZERO},
        [],
    ),
    "stalled": ({"lag_records": FLAT, "commits_total": FLAT}, ["AppStalled"]),
    "a record after a quiet hour": ({"lag_records": "0+0x28 1 1", "commits_total": FLAT}, []),
    "a stuck restore": ({"restore_remaining_records": FLAT, "records_restored_total": FLAT}, ["AppStalled"]),
    "a long restore": (
        {
            "restore_remaining_records": "9000-10x60",
            "lag_records": FLAT,
            "commits_total": FLAT,
            "records_restored_total": RISING,
            "operator_wanted_instances": ONE,
            "operator_ready_instances": ZERO,
        },
        [],
    ),
    "a lasting problem": ({"thread_problems": ONE}, ["AppFailing"]),
    "a new problem": ({"thread_problems": "_x28 1 1 1"}, []),
    "over the target": ({"lag_seconds": "40+0x60", "operator_target_lag_seconds": FLAT}, ["LagAboveTarget"]),
    "a spike": ({"lag_seconds": "0+0x25 40+0x9", "operator_target_lag_seconds": FLAT}, []),
    "within a long target": (
        {
            "lag_seconds": "400+0x60",
            "operator_target_lag_seconds": "900+0x60",
            "operator_wanted_instances": ONE,
        },
        [],
    ),
    "far behind with no target": (
        {"lag_seconds": "400+0x60", "operator_wanted_instances": ONE},
        ["LagAboveTarget"],
    ),
    "a little behind with no target": ({"lag_seconds": "40+0x60", "operator_wanted_instances": ONE}, []),
    "threads that keep failing": ({"thread_restarts_total": "0+1x60"}, ["CrashLoop"]),
    "a container that keeps failing": ({"start_time_seconds": RISING}, ["CrashLoop"]),
    "one restart": ({"thread_restarts_total": "0+0x25 1+0x9", "start_time_seconds": "1+0x25 2+0x9"}, []),
    "a hot partition": ({"operator_hot_partitions": ONE}, ["HotPartition"]),
    "a hot moment": ({"operator_hot_partitions": "0+0x27 1+0x9"}, []),
    "one dead letter": ({"dead_letters_total": "0+0x25 1+0x9"}, ["DeadLetters"]),
    "a dead letter before the first scrape": ({"dead_letters_total": "_x25 1+0x9"}, ["DeadLetters"]),
    "old dead letters and a missed scrape": ({"dead_letters_total": "5+0x19 stale 5+0x20"}, []),
    "a pod that cannot start": (
        {"operator_wanted_instances": ONE, "operator_ready_instances": ZERO},
        ["InstancesMissing"],
    ),
    "a rollout": ({"operator_wanted_instances": ONE, "operator_ready_instances": "1+0x25 0+0x9"}, []),
    "cold standbys": ({"operator_wanted_standbys": FLAT, "operator_warm_standbys": ONE}, ["StandbysMissing"]),
    "standbys that warm again": (
        {"operator_wanted_standbys": FLAT, "operator_warm_standbys": "5+0x25 0+0x9"},
        [],
    ),
    "no leader": ({'headrace_operator_leader{pod="a"}': ZERO}, ["OperatorDown"]),
    "a refused spec": ({condition("Accepted", "InvalidSpec"): ZERO}, ["SpecRefused"]),
    "a reverted rollout": ({rollout("Reverted"): FLAT}, ["RolloutFailed"]),
    "a paused rollout": ({rollout("Paused"): FLAT}, ["RolloutFailed"]),
    "a canary": ({rollout("Canary"): FLAT, condition("Ready", "RollingOut"): ZERO}, []),
    "a long resize": ({condition("Resizing", "Copying"): ONE}, []),
    "a blocked resize": ({condition("Resizing", "Blocked"): ONE}, ["ResizeBlocked"]),
    "a wave": ({condition("DefaultsPending", "WaitingForWave"): ONE}, []),
    "a wave that has stopped": ({condition("DefaultsPending", "WaveStopped"): ONE}, ["DefaultsStopped"]),
    "half the tasks down": (
        {"lag_records": ZERO, "operator_lag_known": ZERO, "operator_wanted_instances": FLAT},
        ["LagUnknown"],
    ),
    "a failover": ({"operator_lag_known": "1+0x28 0 0", "operator_wanted_instances": FLAT}, []),
    "a thread out of memory": ({"out_of_memory_kills_total": "0+0x25 1+0x9"}, ["OutOfMemory"]),
    "a container out of memory": ({"operator_out_of_memory_kills_total": "0+0x25 1+0x9"}, ["OutOfMemory"]),
}


def rule_test(name, series, alerts):
    labels = '{namespace="shop", app="orders", pod="orders-0"}'
    inputs = [
        {"series": metric if "{" in metric else f"headrace_{metric}{labels}", "values": values}
        for metric, values in (OPERATOR_UP | series).items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": f'{{alertname="Headrace{alert}"}}', "value": 1} for alert in alerts],
    }
    return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}


def test_each_alert_fires_when_it_should_and_only_then(tmp_path):
    rules = write_rules(tmp_path / "rules.yaml")
    promtool("check", "rules", tmp_path / "rules.yaml")
    tests = {"rule_files": ["rules.yaml"], "tests": [rule_test(name, *case) for name, case in CASES.items()]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", tmp_path / "tests.yaml")

    names = {rule["alert"] for rule in rules}
    assert names == {f"Headrace{alert}" for _, alerts in CASES.values() for alert in alerts}
    assert names == set(re.findall(r"^\| `(Headrace\w+)` \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE))
    assert all(rule["annotations"].keys() == {"summary", "description"} for rule in rules)


def test_nothing_that_needs_a_crd_is_on_by_default():
    assert rendered("PodMonitor") == rendered("PrometheusRule") == []


def test_an_alert_can_be_left_out_by_its_exact_name():
    (rule,) = rendered("PrometheusRule", *EVERYTHING, "monitoring.alerts.disabled={HeadraceDeadLetters}")
    names = [each["alert"] for each in rule["spec"]["groups"][0]["rules"]]
    assert "HeadraceCrashLoop" in names
    assert "HeadraceDeadLetters" not in names
    with pytest.raises(CommandFailed, match="there is no alert DeadLetters"):
        rendered("PrometheusRule", *EVERYTHING, "monitoring.alerts.disabled={DeadLetters}")


def test_apps_are_scraped_only_where_the_operator_watches():
    _, apps = rendered("PodMonitor", *EVERYTHING, "watchNamespaces={shop}")
    assert apps["spec"]["namespaceSelector"] == {"matchNames": ["shop"]}


def test_no_panel_covers_another():
    (config_map,) = rendered("ConfigMap")
    assert config_map["data"].keys() == {"headrace-app.json", "headrace-fleet.json"}
    for text in config_map["data"].values():
        places = [panel["gridPos"] for panel in json.loads(text)["panels"]]
        cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
        assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


def test_the_dashboards_fit_grafanas_schema():
    schemas = {
        name: jsonschema.Draft7Validator(grafana_schema(name))
        for name in ("dashboard", "stat", "timeseries", "custom")
    }
    (config_map,) = rendered("ConfigMap")
    for dashboard in map(json.loads, config_map["data"].values()):
        for mark in dashboard["annotations"]["list"]:
            # These are the Prometheus data source's own.
            assert all(mark.pop(name) for name in ("expr", "step", "titleFormat"))
        for panel in dashboard["panels"]:
            if panel["type"] != "row":
                schemas[panel["type"]].validate(panel["options"])
            if panel["type"] == "timeseries":
                schemas["custom"].validate(panel["fieldConfig"]["defaults"]["custom"])
        schemas["dashboard"].validate(dashboard)
    assert not schemas["timeseries"].is_valid(
        {"tooltip": {"mode": "multi", "sort": "desc"}, "legend": {"showLegend": True}}
    )


def test_without_the_charts_roles_the_operator_needs_no_right_that_it_did_not_have():
    (deployment,) = rendered("Deployment", "rbac.create=false")
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert deployment["spec"]["replicas"] == 1 and not any("--lease" in each for each in container["args"])
    assert rendered("Job", "rbac.create=false") == rendered("Job", "crds.upgrade=false") == []


def test_the_operators_own_network_policy_admits_only_the_given_peers():
    (closed,) = rendered("NetworkPolicy", "networkPolicy.enabled=true")
    assert "ingress" not in closed["spec"]
    (policy,) = rendered(
        "NetworkPolicy", "networkPolicy.enabled=true", "networkPolicy.from[0].ipBlock.cidr=192.0.2.0/24"
    )
    assert policy["spec"]["ingress"][0]["from"] == [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
