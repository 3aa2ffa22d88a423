from contextlib import ExitStack

import pytest

from tests.serve.serving import serving
from tests.viewer.conftest import browser  # noqa: F401


@pytest.fixture
def visit(browser):  # noqa: F811
    """Serves an agent and opens its page, each time in a browser profile of its own.

    No test may end with a script's error, or a breach of the page's policy.
    """
    faults, urls = [], {}

    def open_page(agent, **device):
        if agent not in urls:
            urls[agent] = servers.enter_context(serving(agent)).url
        url, context = urls[agent], browser.new_context(**device)
        contexts.callback(context.close)
        context.set_default_timeout(120_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        context.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
        tab = context.new_page()
        tab.goto(url)
        return tab

    with ExitStack() as servers, ExitStack() as contexts:
        yield open_page
    assert faults == []
