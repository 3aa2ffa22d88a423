import shutil

import pytest

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def browser():
    """Playwright holds this thread's event loop while it runs, so it lasts for one test only."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH; install it (apt-get install chromium) to test the pages")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE, timeout=300_000)
