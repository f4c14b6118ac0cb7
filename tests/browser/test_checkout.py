"""The console in Chromium, on examples/checkout with two instances and a real broker."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from examples.checkout.feed import HOT_SHOP, HTML_AMOUNT, PARTITIONS, QUIET_PARTITION
from tests.browser.checkout import TASKS, Checkout
from tests.browser.console import Console
from tests.browser.looking import (
    FAILED_REQUEST,
    NARROW,
    button,
    focused,
    freshness,
    panel,
    rows,
    sticking_out,
    tab_to,
    wait_for_refresh,
)
from tests.harness.browser import open_page
from tests.harness.kafka import KafkaCluster
from tests.harness.waiting import wait_for

APP = "/app/checkout"
HOT_KEY = f'"{HOT_SHOP}"'
# On a starved machine the slowest step fills its thread, and is a bottleneck.
SLOWEST = re.compile("slowest|bottleneck")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    with KafkaCluster() as kafka, contextlib.ExitStack() as cleanup:
        checkout = Checkout(kafka, tmp_path_factory.mktemp("checkout"))
        cleanup.callback(checkout.kill)
        checkout.launch()
        yield checkout


@pytest.fixture(scope="module")
def console(checkout):
    log = checkout.directory / "console.log"
    with contextlib.closing(Console(checkout.urls, log, checkout.token)) as console:
        yield console


@pytest.fixture
def visit(browser, console):
    with contextlib.ExitStack() as pages:
        yield lambda route, **options: pages.enter_context(open_page(browser, console.link(route), **options))


def test_the_fleet_leads_to_the_slow_step_and_its_line(visit):
    page = visit("/")
    expect(rows(page, "Apps")).to_contain_text(["2/2"])
    page.get_by_role("link", name="checkout").click()

    slow = panel(page, "Topology").get_by_role("link", name=SLOWEST)
    expect(slow).to_have_attribute("data-step", "score-fraud")
    expect(panel(page, "Topology").locator(".rate").first).to_have_text(re.compile(r"[1-9]\d*/s"))
    button(page, "Time").click()
    expect(rows(page, "Steps").first).to_contain_text("score-fraud")

    slow.click()
    expect(panel(page, "Code")).to_contain_text("def fraud_risk(order):")
    button(page, "Sample for 2 s").click()
    expect(rows(page, "Profile").first).to_contain_text("fraud_risk")


def test_the_hot_key_is_found_followed_and_read(visit):
    page = visit(APP)
    page.get_by_role("link", name=re.compile(f"^Hot key.*{HOT_SHOP}")).click()
    expect(panel(page, "Summary").get_by_role("heading")).to_have_text("shop-totals")
    expect(rows(page, "Hot keys").first).to_contain_text(re.compile(rf"{HOT_KEY}[5-8]\d%"))

    button(panel(page, "Hot keys"), f"Follow {HOT_KEY}").click()
    trace = panel(page, "Live records").get_by_role("listitem").filter(has_text="→").first
    before, after = re.findall(r'"orders":(\d+)', trace.text_content())[:2]
    assert int(after) == int(before) + 1
    assert set(panel(page, "Live records").locator(".key").all_inner_texts()) == {HOT_KEY}

    button(panel(page, "Hot keys"), f"Read {HOT_KEY}").click()
    expect(rows(page, "Store")).to_have_text([re.compile(rf'^{HOT_KEY}{{"orders": ?\d+')])


def test_a_key_is_followed_through_the_steps_and_can_be_paused(visit):
    page = visit(f"{APP}/step/orders")
    records = panel(page, "Live records")
    records.get_by_label("Key to follow").fill(HOT_SHOP)
    button(records, "Follow").click()
    trace = records.get_by_role("listitem").filter(has_text="score-fraud").filter(has_text="→").first
    expect(trace.get_by_role("link")).to_contain_text(["orders", "price", "score-fraud", "shop-totals"])

    button(records, "Pause").click()
    paused = records.get_by_role("list").text_content()
    wait_for_refresh(page, "step")
    assert records.get_by_role("list").text_content() == paused
    button(records, "Resume").click()
    expect(records.get_by_role("list")).not_to_have_text(paused)


def test_the_store_is_read_by_range_and_its_link_gives_the_same(visit, checkout):
    wanted = {b"books-lund", b"books-lyon"}
    wait_for("both shops' totals", lambda: wanted <= {it.key() for it in checkout.kafka.read("shop-totals")})
    page = visit(f"{APP}/step/shop-totals")
    store = panel(page, "Store")
    store.get_by_label("Read by").select_option("Range")
    store.get_by_label("From", exact=True).fill("books-lund")
    store.get_by_label("To", exact=True).fill("books-lyon")
    wait_for_refresh(page, "step")
    expect(store.get_by_label("To", exact=True)).to_be_focused()
    page.keyboard.press("Enter")
    keys = ['"books-lund"', '"books-lyon"']
    expect(store.locator(".key")).to_have_text(keys)
    expect(panel(visit(page.url.partition("#")[2]), "Store").locator(".key")).to_have_text(keys)


def test_the_partition_that_holds_the_window_open_is_named(visit):
    page = visit(APP)
    page.get_by_role("link", name=re.compile("^Held back")).click()
    expect(panel(page, "Summary").get_by_role("heading")).to_have_text("sales-per-minute")
    expect(panel(page, "Clock")).to_contain_text(
        re.compile(rf"partition {QUIET_PARTITION} of (the topic )?orders")
    )
    expect(rows(page, "Clock")).to_have_count(PARTITIONS)


def test_dead_letters_show_their_causes_and_html_stays_text(visit):
    page = visit(f"{APP}/failures")
    causes = panel(page, "Failures by cause")
    expect(causes).to_contain_text("failed-orders")
    currency = causes.get_by_role("group").filter(has_text="KeyError: 'XTS'")
    expect(currency.locator("pre")).to_contain_text("in in_euros")
    expect(currency.get_by_role("link")).to_have_text("price")
    expect(causes.locator("summary code").filter(has_text="ValueError")).to_contain_text(HTML_AMOUNT)
    expect(causes.locator("img, code *, pre *")).to_have_count(0)


def test_placement_shows_each_task_and_its_standby(visit):
    page = visit(f"{APP}/placement")
    expect(page.get_by_role("cell", name="Running")).to_have_count(TASKS)
    expect(page.get_by_role("cell", name="Standby warm")).to_have_count(TASKS)
    for name in ("checkout-0", "checkout-1"):
        expect(rows(page, name)).to_have_count(TASKS)


def test_the_keyboard_alone_goes_from_the_fleet_to_a_key(visit):
    page = visit("/")
    press = page.keyboard.press
    expect(rows(page, "Apps")).to_have_count(1)
    press("j")
    press("Enter")
    tab_to(page, panel(page, "Topology").get_by_role("link", name=SLOWEST))
    press("ArrowUp")
    expect(focused(page)).to_have_attribute("data-step", "price")
    press("Enter")
    expect(panel(page, "Summary").get_by_role("heading")).to_have_text("price")

    press("/")
    page.keyboard.type(f"{HOT_SHOP}\n")
    expect(panel(page, "Live records")).to_contain_text("score-fraud")
    press("Escape")
    press("p")
    expect(button(page, "Resume")).to_be_visible()
    press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Pause or resume")
    press("Escape")
    for key, name in (("2", "checkout-0"), ("3", "Failures by cause"), ("1", "Topology"), ("a", "Apps")):
        press(key)
        expect(panel(page, name)).to_be_visible()
    page.go_back()
    expect(panel(page, "Topology")).to_be_visible()


def test_each_view_has_a_link_and_fits_a_narrow_window(visit):
    page = visit("/", viewport=NARROW)
    for route, name, text in (
        ("/", "Apps", "checkout"),
        (APP, "Steps", "score-fraud"),
        (f"{APP}/step/shop-totals?follow={HOT_SHOP}", "Live records", "→"),
        (f"{APP}/step/sales-per-minute", "Store", '"DE"'),
        (f"{APP}/placement", "checkout-1", "Standby"),
        (f"{APP}/failures", "Failures by cause", "Traceback"),
    ):
        page.goto(f"{page.url.partition('#')[0]}#{route}")
        expect(panel(page, name)).to_contain_text(text)
        assert sticking_out(page) == [], route


def test_a_link_to_nothing_says_so(visit):
    page = visit(f"{APP}/step/gone", allowed=FAILED_REQUEST)
    expect(page.locator(".notice")).to_contain_text("gone")
    page.goto(page.url.replace("/step/gone", "/nowhere"))
    expect(page.get_by_text("There is no view at this address.")).to_be_visible()


def test_with_no_token_figures_show_and_records_do_not_until_the_console_ends(browser, checkout, tmp_path):
    with (
        contextlib.closing(Console(checkout.urls, tmp_path / "log")) as console,
        open_page(browser, console.link(f"{APP}/step/shop-totals"), allowed=FAILED_REQUEST) as page,
    ):
        expect(panel(page, "Summary")).to_contain_text(re.compile(r"In [1-9]\d*/s"))
        for name in ("Code", "Hot keys", "Largest rows", "Live records", "Store"):
            expect(panel(page, name)).to_contain_text("Not shown without the token")
        assert HOT_SHOP not in page.content()

        console.close()
        expect(freshness(page)).to_have_text("Disconnected")
        expect(page.locator(".warnings")).to_contain_text(re.compile(r"are from \d\d:\d\d.*does not answer"))
        expect(panel(page, "Summary")).to_be_visible()


# It leaves no app, so it comes last.
def test_killed_instances_show_as_unreachable_and_their_figures_as_unknown(visit, checkout):
    page = visit(f"{APP}/placement")
    expect(freshness(page)).to_have_text("Live")
    checkout.instances[1].kill()
    expect(panel(page, "checkout-1")).to_contain_text("Unreachable")
    expect(panel(page, "checkout-0")).to_contain_text("Running")
    expect(freshness(page)).to_have_text("Partial")

    checkout.instances[0].kill()
    expect(freshness(page)).to_have_text(re.compile("Stale|Unreachable"))
    page.keyboard.press("a")
    expect(rows(page, "Apps")).to_contain_text(["Unreachable"])
    expect(rows(page, "Apps").get_by_role("cell").nth(4)).to_have_text("\N{EN DASH}")
