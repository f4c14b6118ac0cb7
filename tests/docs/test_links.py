"""Every link leads somewhere, and the manual leaves nothing public out."""

import re

import pytest
import typer.main

import headrace
import headrace.testing
from headrace._cli.main import app
from tests.docs.pages import PAGES, prose_of
from tests.samples import ROOT


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub("`[^`\n]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_every_link_resolves():
    assert {page.name: broken for page in PAGES if (broken := broken_links(page))} == {}


def test_a_missing_page_or_heading_is_found(tmp_path):
    (tmp_path / "a.md").write_text("# The `a.b` page\n[1](#the-ab-page) [2](a.md#other) [3](b.md)\n")
    assert broken_links(tmp_path / "a.md") == ["a.md#other", "b.md"]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("python.md", [*headrace.__all__, *headrace.testing.__all__]),
        ("command.md", list(typer.main.get_command(app).commands)),
    ],
)
def test_every_public_name_is_on_its_page(page, names):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []
