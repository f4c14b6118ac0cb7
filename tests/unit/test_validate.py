"""What `headrace validate` says of files as people write and save them."""

import json
import subprocess
from pathlib import Path

import pytest

from headrace._cli.validate import validate_files
from headrace._errors import InvalidSpecError
from headrace.model.manifest import read_manifest
from tests.samples import HEADRACE, manifest

APP = """\
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: shop}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  code: |
    def net(amount):
        return amount / 1.25
  topology:
    - name: orders
      stream: {topic: orders}
    - filter: value.amount > 0
    - groupBy: value.shop
    - window: {type: hopping, size: 1h, advance: 5m, grace: 1m}
    - aggregate:
        store: sales
        fields:
          orders: count()
          total: sum(net(value.amount))
    - to: {topic: sales}
    - groupBy: key
      from: orders
    - count:
        store: seen
"""
MERGE_BOMB = "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="app.yaml"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def faults_of(content):
    with pytest.raises(InvalidSpecError) as raised:
        validate_files([saved(content)])
    return [fault.message for fault in raised.value.faults]


@pytest.mark.parametrize(
    ("right", "wrong", "line", "message"),
    [
        ("filter:", "fitler:", 12, "step 2: unknown verb 'fitler' (did you mean 'filter'?)"),
        (
            "groupBy: value",
            "group_by: value",
            13,
            "step 3: unknown verb 'group_by' (did you mean 'groupBy'?)",
        ),
        (
            "store: sales",
            "stor: sales",
            16,
            "step 5 (aggregate): unknown field 'stor' (did you mean 'store'?)",
        ),
        ("  kafka:", "  kafak:", 5, "spec: unknown field 'kafak' (did you mean 'kafka'?)"),
        ("hopping", "hoping", 14, "and got 'hoping' (did you mean 'hopping'?)"),
        ("StreamApp", "Streamapp", 2, "unknown kind 'Streamapp' (did you mean 'StreamApp'?)"),
        ("sum(net(", "sum(nett(", 19, "step 5 (aggregate): unknown name 'nett' (did you mean 'net'?)"),
        ("sum(net(", "sum(ruond(", 19, "(did you mean 'round'?)"),
        ("sum(net(", "total(net(", 19, "the field total must be count(), or"),
        ("value.amount > 0", "value.amount >", 12, "step 2 (filter): 'value.amount >' is not a Python"),
        ("value.amount > 0", "value) + (value", 12, "its brackets do not match"),
        ("value.amount > 0", "'# to do'", 12, "the expression is empty"),
        ("value.amount > 0", "!value.paid", 12, "Python's negation is `not`"),
        ("value.amount > 0", '"a" in value', 12, "put the expression in quotes"),
        ("value.amount > 0", "f(lambda x: x)", 12, "put the expression in quotes"),
        ("from: orders", "from: order", 22, "no earlier step is named 'order' (did you mean 'orders'?)"),
        ("        store: sales\n", "", 15, "step 5 (aggregate): store is required"),
        ("store: seen", "store: sales", 24, "step 8 (count): the store 'sales' already belongs to step 5"),
        ("        store: seen", "      store: seen", 24, "step 8: store belongs to count: indent it"),
        ("advance: 5m", "advance: 2h", 14, "step 4 (window): advance is larger than size"),
        ("amount / 1.25", "amount /", 8, "spec.code, line 2: invalid syntax"),
        ("    - filter", "\t- filter", 12, "indent with spaces, not tabs"),
        ("      from:", "      groupBy:", 22, "the key 'groupBy' is given twice"),
        ("{topic: sales}", "{topic: sales", 21, "that starts on line 20"),
        ("{name: shop}", "{name: shop, labels: !!bool maybe}", 3, "cannot be read as !!bool"),
        ("{name: shop}", "&m {name: shop, labels: *m}", 3, "the alias *m is inside what it stands for"),
        ("value.shop", "value.shop\x1b[2J", 13, "the control character U+001B"),
        ("apiVersion: ", "apiVersion:\u00a0", 2, "replace the no-break spaces"),
        ("  code:", "  commitInterval: 1h\n  code:", 6, "commitInterval must be from 1ms to 5m"),
        ("  code:", "  onError: {deadLetterTopic: orders}\n  code:", 6, "failures would loop"),
        ("apiVersion", "```yaml\napiVersion", 1, "remove the code fence"),
        ("  code:", "  resources: {limits: {cpu: lots}}\n  code:", 6, "spec.resources.limits.cpu: "),
    ],
)
def test_a_mistake_is_one_fault_with_its_line(right, wrong, line, message):
    (fault,) = faults_of(APP.replace(right, wrong))
    assert fault.startswith(f"app.yaml:{line}: ") and message in fault


def test_lines_count_from_the_top_of_a_windows_file_with_other_documents():
    text = "kind: Namespace\n---\n" + APP.replace("value.shop", "vlaue.shop")
    assert faults_of(text.replace("\n", "\r\n").encode("utf-8-sig"))[0].startswith("app.yaml:15: step 3")


def test_another_encoding_is_named():
    assert faults_of((APP + "# café\n").encode("cp1252")) == [
        "app.yaml:25: this is not UTF-8 text; save the file as UTF-8"
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda: APP.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda: APP.encode("utf-16"),
        lambda: APP.replace("filter: ", "filter:\t").replace("{topic: sales}", "{topic: sales}\t# out"),
        lambda: f"---\nkind: Namespace\n---\n{APP}---\n",
        lambda: "kind: List\nitems:\n- " + APP.replace("\n", "\n  "),
        lambda: json.dumps(read_manifest(saved(APP)).model_dump(by_alias=True), indent="\t"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(save):
    assert read_manifest(saved(save())).model_dump() == read_manifest(saved(APP)).model_dump()


def test_json_escapes_are_read_as_json():
    code = "mark = '\U0001f30a \\ud83c\\udf0a'"
    assert read_manifest(saved(json.dumps(manifest("[stream: {topic: a}]", code=code)))).spec.code == code


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no document in it has `kind: StreamApp`"),
        ("a: " + "[" * 101 + "]" * 101, "nested too deeply: the limit is 100 levels"),
        ("a: " + "[" * 500_000, "nest"),
        ("#" * (2 << 20), "at most 1,048,576 bytes"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases"),
        (MERGE_BOMB, "100,000 values, with its aliases expanded"),
        (f"kind: StreamApp\na: &a {'x' * 100_000}\nspec: {{env: [{'*a, ' * 10_000}]}}", "500,000 characters"),
    ],
    ids=range(7),
)
def test_a_file_past_a_limit_is_refused(text, message):
    assert message in faults_of(text)[0]


def test_only_validate_takes_two_apps_in_a_file():
    with pytest.raises(InvalidSpecError, match=r"app\.yaml:27: a second StreamApp"):
        read_manifest(saved(f"{APP}---\n{APP}"))


def test_the_command_reports_every_app_with_a_line_for_each_fault():
    saved(APP.replace("filter:", '"\\e[2J\\nerror: forged":').replace("store: seen", "store: 7"), "bad.yaml")
    piped = APP.replace(", grace: 1m", "") + "---\n" + APP.replace("name: shop", "name: My_Shop")
    command = [HEADRACE, "validate", "bad.yaml", "-", "missing.yaml"]
    result = subprocess.run(command, input=piped, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "-: shop is valid\n-: My_Shop is valid\n")
    starts = [
        "warning: -:15: step 5 (aggregate): with no grace and no watermark",
        "warning: -:28: a cluster would refuse the name 'My_Shop'",
        r"error: bad.yaml:12: step 2: unknown verb '\x1b[2J\nerror: forged'",
        "error: bad.yaml:24: step 8 (count.store): expected text, but YAML read this as 7",
        "error: missing.yaml: No such file",
    ]
    lines = result.stderr.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


def test_an_entrypoint_is_checked_by_explain_which_names_its_line():
    steps = 'topology = headrace.Topology()\ngroups = topology.stream("in").group_by_key()\n'
    saved(f'import headrace\n{steps}groups.window("tumbling", size="1m").count(store="s")\n', "unbounded.py")
    saved(f'import headrace\n{steps}groups.window("tumbling")\n', "broken.py")
    said = {}
    for module in ("unbounded", "broken"):
        saved(json.dumps(manifest(entrypoint=f"{module}:topology")))
        said[module] = subprocess.run(
            [HEADRACE, "explain", "app.yaml"], capture_output=True, text=True
        ).stderr
    assert said["unbounded"].startswith("warning: unbounded:topology: step 4 (count): with no grace")
    assert said["broken"].endswith(f"a tumbling window needs size (at {Path.cwd()}/broken.py:4)\n")
