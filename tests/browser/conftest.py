import pytest

from tests.harness.browser import chromium, why_browser_cannot_run


# Playwright keeps an event loop running, which other tiers' tests on this worker must not meet.
@pytest.fixture(scope="module")
def browser():
    if reason := why_browser_cannot_run():
        pytest.skip(reason)
    with chromium() as browser:
        yield browser
