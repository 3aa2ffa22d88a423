import os

import pytest

from tests.vendors import APIS, Provider


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_", "LANGSMITH_")):
            monkeypatch.delenv(name)


@pytest.fixture
def silent():
    """The address of a server that tells nothing of its models."""
    with Provider() as provider:
        yield provider.url


@pytest.fixture(params=APIS)
def api(request):
    return request.param
