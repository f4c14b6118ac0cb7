"""Finds things on the console's page as a user does, by their roles and names."""

FAILED_REQUEST = "Failed to load resource"
NARROW = {"width": 400, "height": 800}


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def rows(page, name):
    return panel(page, name).locator("tbody tr")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def freshness(page):
    return page.get_by_role("status")


def focused(page):
    return page.locator(":focus")


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"Tab does not reach {target}")


def wait_for_refresh(page, path):
    page.wait_for_event("requestfinished", lambda request: f"/api/{path}?" in request.url)
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")


def sticking_out(page):
    """What is wider than the window, or is cut off by its panel. The graph and code scroll in boxes."""
    return page.evaluate("""() => [document.documentElement, ...document.querySelectorAll(".panel, .view *")]
        .filter((each) => !each.closest(".graph, pre, td, figure") && each.scrollWidth > each.clientWidth + 1)
        .filter((each) => each.clientWidth && getComputedStyle(each).textOverflow !== "ellipsis")
        .map((each) => `${each.tagName}.${each.className}`)""")
