import pytest

from headrace import HeadraceError
from tests.docs.pages import PAGES, Page, blocks_of
from tests.samples import EXAMPLES, ROOT

DOUBLING = """
```yaml
[stream: {topic: in}, mapValues: value * 2, to: {topic: out}]
```
```json input
{"topic": "in", "value": 2}
```
"""


@pytest.fixture
def check(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    return lambda markdown, name="page": Page(name, request.getfixturevalue).check(markdown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_of(page, check):
    check(page.read_text(encoding="utf-8"), str(page))


def test_every_example_app_is_run_by_its_page():
    blocks = blocks_of((EXAMPLES / "README.md").read_text(encoding="utf-8"))
    commands = "".join(block.text for block in blocks if block.words == ["console", "run"])
    apps = [app.relative_to(ROOT) for app in EXAMPLES.glob("*/streamapp.yaml")]
    assert [app for app in apps if f"headrace run {app}" not in commands] == []


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```yaml\nkind: StreamApp\n```", "apiVersion"),
        ("```yaml\nspec: {commitInterval: soon}\n```", "not a duration"),
        ("- item\n  ```yaml\n  - filter: vlaue\n  ```", "unknown name"),
        ("```python\ndef test_it(headrace_driver):\n    assert False, 'called'\n```", "called"),
        ("```python\nprint(1)\n```\n```text output\n2\n```", "It printed"),
        ("```python\nprint(1, 2, sep='\\n')\n```\n```text output\n1...\n```", "It printed"),
        (DOUBLING + '```json output\n{"value": 5}\n```', "The app printed"),
        (DOUBLING + "```json output\n```", "The app printed"),
        (DOUBLING, "no `json output`"),
        ("```console run\n$ headrace validate examples/dedup/streamapp.yaml\nfine\n```", "It printed"),
        ("```console run\n$ headrace validate missing.yaml\n...\n```", "failed"),
        ("```console run\n$ headrace top app.yaml\n```", "takes only"),
    ],
)
def test_a_wrong_page_fails(markdown, complaint, check):
    with pytest.raises((AssertionError, HeadraceError), match=complaint):
        check(markdown)
