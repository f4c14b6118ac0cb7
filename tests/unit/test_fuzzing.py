"""Seeded fuzzing of the parsers. Any text is read correctly, or refused with a message."""

import ast
import math
import random
import re
import warnings

import pytest

from headrace._api.user_code.expressions import RECORD_VARIABLES, CodeNames, parse_expression
from headrace._compile.yaml.check import check_app
from headrace._errors import InvalidSpecError
from headrace.model.durations import format_duration, parse_duration
from headrace.model.manifest import open_manifest
from headrace.testing import TestDriver
from tests.samples import EXAMPLES, manifest

ATOMS = [
    "value",
    "key",
    "timestamp",
    "7",
    "1e999",
    "0x1f",
    "'é\\n'",
    "b'x'",
    "None",
    "value[0]",
    "[]",
    "math.pi",
]
FORMS = [
    *(
        "({} + {})",
        "{} < {} <= {}",
        "{} and {}",
        "(not {})",
        "-{}",
        "({} if {} else {})",
        "[{}, *{}]",
        "({},)",
    ),
    *("{{{}: {}}}", "len({})", "{}[{}:]", "(lambda x={}: [x, {}])()", "[[x, {}] for x in {} if {}]"),
    *(
        "[value for value in {}]",
        "[key for key in [{}]]",
        'f"{{{}}}"',
        "({} # note\n)",
        "(\n{})",
        "list(x for x in {})",
    ),
    "[(key := {}), key]",
    "[(kept := {}), kept]",
]
EXPRESSION_NOISE = [
    *"()[]{}'\"\\#\n\r\t\f\0:=,.*;@`$ ",
    "\ud800",
    "\u2028",
    "yield ",
    "await ",
    "lambda",
    "f'",
    "9" * 5000,
]
YAML_NOISE = [
    *"[]{}'\"\\#\n\r\t\0:,-?|>%@`é ",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!!map ",
    "!!seq ",
    "---\n",
    "0x",
    "1e999",
    "~",
]
UNITS = {"ms": 1, "s": 1000, "m": 60 * 1000, "h": 60 * 60 * 1000, "d": 24 * 60 * 60 * 1000}


def expression(rng, depth=3):
    if not depth or rng.random() < 0.2:
        return rng.choice(ATOMS)
    return rng.choice(FORMS).format(*(expression(rng, depth - 1) for _ in range(3)))


def mutated(rng, text, noise):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*noise, ""]) + text[at + rng.choice([0, 0, 1, 4]) :]
    return text


def parsed(source):
    try:
        return parse_expression(source, RECORD_VARIABLES, CodeNames())
    except ValueError:
        return None


@pytest.mark.filterwarnings("error")
def test_a_damaged_expression_is_refused_or_keeps_its_meaning():
    rng = random.Random(1)
    sources = [mutated(rng, expression(rng), EXPRESSION_NOISE) for _ in range(2000)]
    accepted = {source: found for source in sources if (found := parsed(source))}
    assert 50 < len(accepted) < 1000
    with warnings.catch_warnings(action="ignore"):
        for source, found in accepted.items():
            assert ast.dump(found.tree) == ast.dump(ast.parse(f"({source}\n)", mode="eval").body), source


def test_an_accepted_expression_gives_what_python_gives():
    rng, record = random.Random(2), {"key": "k", "value": [3, 1], "timestamp": 5}
    results = {}
    for source in filter(parsed, (expression(rng) for _ in range(600))):
        try:
            with warnings.catch_warnings(action="ignore"):
                function = eval(f"lambda key, value, timestamp: ({source}\n)", {"math": math})
            results[source] = repr(function(**record))
        except (TypeError, ValueError, LookupError):
            continue
    assert len(results) > 150
    steps = [{"name": "in", "stream": {"topic": "in"}}]
    for source in list(results)[:150]:
        steps += [{"from": "in", "mapValues": f"[repr(({source}\n)), 0]"}, {"mapValues": "[key, value[0]]"}]
        steps += [{"to": {"topic": "out"}}]
    with TestDriver(manifest(steps)) as driver:
        driver.pipe("in", *record.values())
        found = dict(zip(results, (each.value for each in driver.read("out")), strict=False))
    assert found == {source: ["k", result] for source, result in list(results.items())[:150]}


def test_a_duration_is_digits_and_a_unit_and_nothing_else():
    rng, accepted = random.Random(3), 0
    for _ in range(20_000):
        text = f"{rng.randrange(10 ** rng.randint(1, 12))}{rng.choice(list(UNITS))}"
        if rng.random() < 0.7:
            text = mutated(rng, text, [*"0-+._ e\nSmsd\0", "\u0663", "\uff15", "²", "9" * 5000])
        digits = text.rstrip("".join(UNITS))
        if digits.isascii() and digits.isdigit() and len(digits) <= 10 and text[len(digits) :] in UNITS:
            milliseconds = int(digits) * UNITS[text[len(digits) :]]
            assert parse_duration(text) == parse_duration(format_duration(milliseconds)) == milliseconds
            accepted += 1
        else:
            with pytest.raises(ValueError, match="is not a duration"):
                parse_duration(text)
    assert accepted > 2000


def test_a_damaged_manifest_is_refused_with_a_line(tmp_path):
    rng, path, refused = random.Random(4), tmp_path / "app.yaml", 0
    examples = [each.read_text(encoding="utf-8") for each in sorted(EXAMPLES.glob("*/streamapp.yaml"))]
    for _ in range(600):
        path.write_text(mutated(rng, rng.choice(examples), YAML_NOISE), encoding="utf-8")
        try:
            opened = open_manifest(path)
            app = opened.parse()
            with opened.located():
                check_app(app)
        except InvalidSpecError as error:
            assert re.search(r"app\.yaml:[1-9][0-9]*: |no document", str(error))
            refused += 1
    assert 300 < refused < 600
