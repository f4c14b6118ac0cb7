"""The console in Chromium: on a run on files, and on made-up answers for a large fleet and a large app."""

import contextlib
import itertools
import json
import re

import pytest
from playwright.sync_api import Error, expect

from tests.browser import made_up
from tests.browser.checkout import CHECKOUT
from tests.browser.console import Console
from tests.browser.looking import NARROW, button, focused, panel, rows, sticking_out, wait_for_refresh
from tests.harness.browser import open_page

HOSTILE = "<img src=x onerror=alert(1)></code><script>alert(2)</script>"
LARGE_NUMBER = 2**63 - 1
APP = "/app/default.checkout"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")
    order = {"time": 60_000, "country": "DE", "amount": 5, "currency": "EUR", "card": 1001}
    records = [
        (HOSTILE, order | {"note": HOSTILE, "id": LARGE_NUMBER}),
        ("tea", order | {"currency": "XTS"}),
        *((f"shop-{number:02}", order) for number in range(60)),
    ]
    lines = [json.dumps({"topic": "orders", "key": key, "value": value}) for key, value in records]
    (directory / "orders.jsonl").write_text("\n".join(lines))
    arguments = [CHECKOUT / "streamapp.yaml", "--records", directory / "orders.jsonl"]
    with contextlib.closing(Console(arguments, directory / "log")) as console:
        yield console


@pytest.fixture
def page(browser, console):
    with open_page(browser, console.link("/nowhere")) as page:
        yield page


def go(page, route):
    page.goto(f"{page.url.partition('#')[0]}#{route}")


def count_layouts(page):
    """Gives a function that says how often the page has been laid out since."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def so_far():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "LayoutCount")

    before = so_far()
    return lambda: so_far() - before


def test_a_run_on_files_shows_its_steps_failures_and_store(page):
    go(page, APP)
    expect(panel(page, "Topology").get_by_role("link", name="score-fraud")).to_be_visible()
    expect(panel(page, "Topology").locator(".rate").first).to_have_text("62")
    expect(rows(page, "Steps").last.get_by_role("cell").nth(1)).to_have_text("1")
    expect(panel(page, "Lag")).to_have_count(0)
    page.keyboard.press("3")
    expect(panel(page, "Failures by cause")).to_contain_text("KeyError: 'XTS'")
    go(page, f"{APP}/step/shop-totals")
    expect(rows(page, "Store")).to_have_count(50)
    button(page, "More").click()
    expect(rows(page, "Store")).to_have_count(61)
    expect(button(page, "More")).to_have_count(0)


def test_keys_and_values_stay_the_text_that_they_are(page):
    go(page, APP)
    expect(panel(page, "Topology").locator(".rate").first).to_have_text("62")
    go(page, f"{APP}/step/shop-totals")
    expect(rows(page, "Store").first).to_contain_text(HOSTILE)
    trace = panel(page, "First records").get_by_role("listitem").filter(has_text=str(LARGE_NUMBER)).first
    expect(trace.locator(".key").first).to_have_text(json.dumps(HOSTILE))
    expect(page.locator("main").locator("img, script, code :not(wbr)")).to_have_count(0)
    page.get_by_role("link", name="Overview").click()
    expect(panel(page, "Topology")).to_be_visible()
    page.go_back()
    expect(trace).to_be_visible()


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    light, dark = "rgb(245, 246, 248)", "rgb(16, 19, 24)"
    body = page.locator("body")
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.keyboard.press("t")
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_500_apps_are_filtered_and_sorted_and_unknown_is_not_zero(page):
    made_up.answer(page, "fleet", made_up.fleet)
    go(page, "/")
    apps = rows(page, "Apps")
    expect(apps).to_have_count(500)
    expect(apps.first).to_contain_text(re.compile("Failed.*does not exist[^0]*$"))
    layouts = count_layouts(page)
    button(page, "Input").click()
    expect(apps.first).to_contain_text("app-499")
    assert layouts() < 50, "The page is laid out for each row that moves"
    button(page, "Input ↓").click()
    expect(apps.first.get_by_role("link")).to_have_text("team-4/app-4")

    button(page, "Degraded 2").click()
    expect(apps).to_have_count(2)
    button(page, "Degraded 2").click()
    page.keyboard.press("/")
    page.keyboard.type("team-3 app-49")
    expect(apps).to_have_text([re.compile("app-495")])
    page.reload()
    expect(apps).to_have_count(1)


def test_a_refresh_that_reorders_the_rows_keeps_focus_selection_and_scroll(page):
    fleet = made_up.fleet(100)
    made_up.answer(page, "fleet", lambda: fleet)
    go(page, "/")
    link = page.get_by_role("link", name="team-2/app-50")
    link.focus()
    link.select_text()
    fleet.apps[40:60] = reversed(fleet.apps[40:60])
    scrolled = page.evaluate("scrollY")
    expect(rows(page, "Apps").nth(40)).to_contain_text("app-59")
    expect(link).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "team-2/app-50"
    assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=40) and scrolled > 0


def test_a_hidden_page_asks_nothing(page):
    made_up.answer(page, "fleet", lambda: made_up.fleet(1))
    page.clock.install()
    page.evaluate("""() => {
        const send = fetch;
        window.asked = 0;
        window.fetch = (...request) => (asked++, send(...request));
    }""")
    go(page, "/")
    expect(rows(page, "Apps")).to_have_count(1)
    # A headless browser never hides a page by itself.
    set_hidden = """(value) => {
        Object.defineProperty(document, "hidden", {value, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
        return asked;
    }"""
    asked = page.evaluate(set_hidden, True)
    page.clock.run_for(60_000)
    assert page.evaluate("asked") == asked
    with page.expect_request("**/api/fleet?*"):
        page.evaluate(set_hidden, False)


def test_200_steps_do_not_overlap_and_the_bottleneck_is_in_view(page):
    made_up.answer(page, "app", made_up.large_app)
    go(page, "/app/large")
    graph = panel(page, "Topology")
    expect(graph.get_by_role("link")).to_have_count(200)
    expect(graph.get_by_role("link", name="bottleneck")).to_be_in_viewport(ratio=0.9)
    boxes = graph.locator(".box").evaluate_all("all => all.map((box) => box.getBoundingClientRect())")
    for one, other in itertools.combinations(boxes, 2):
        assert abs(one["x"] - other["x"]) > one["width"] or abs(one["y"] - other["y"]) > one["height"]

    page.keyboard.press("/")
    page.keyboard.type("enrich-0-18\n")
    expect(focused(page)).to_have_text("enrich-0-18")
    found = graph.get_by_role("link", name="enrich-0-18")
    expect(found).to_be_in_viewport(ratio=0.9)
    wait_for_refresh(page, "app")
    expect(found).to_be_in_viewport(ratio=0.9)
    page.set_viewport_size(NARROW)
    assert sticking_out(page) == []


def test_scaling_and_rollouts_are_marked_on_the_lag_and_explained(page):
    made_up.answer(page, "app", made_up.large_app)
    go(page, "/app/large")
    expect(panel(page, "Lag")).to_contain_text("Target 30 s")
    expect(panel(page, "Lag").get_by_title(re.compile("^Scaled up"))).to_have_text("2")
    events = panel(page, "Scaling, rollouts and events").get_by_role("listitem")
    expect(events).to_contain_text([re.compile("^2Scaled upFrom 3 threads to 6"), "1Rolled out"])
    expect(events).to_have_count(2)
    button(page, "Routine events").click()
    expect(events).to_have_count(3)
    expect(panel(page, "Conditions")).to_contain_text("Cannot grow further")


def test_the_harness_fails_a_page_that_logs_an_error_or_leaves_its_origin(browser, console):
    with (
        pytest.raises(AssertionError, match=r"(?s)a fault.*left the origin"),
        open_page(browser, console.link("/nowhere")) as page,
    ):
        page.evaluate("console.error('a fault')")
        with contextlib.suppress(Error):
            page.goto(page.url.replace("127.0.0.1", "localhost"))
