import pytest

import cragline
from cragline import Document
from tests.techniques.shop import DOCUMENTS


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    with cragline.Knowledge(tmp_path_factory.mktemp("shop")) as knowledge:
        knowledge.upsert(Document(id=title, title=title, text=text) for title, text in DOCUMENTS.items())
        yield knowledge


@pytest.fixture
def narrow(make_agent, shop):
    """An agent whose searches give one passage, so that the second takes another search."""
    settings = cragline.Settings(k=1, grading={"correct": 0.0, "incorrect": 0.0}, check="local")
    return lambda model, *techniques, **more: make_agent(model, shop, extensions=techniques, settings=settings, **more)
