import pytest

from cragline.core.documents import Passage
from cragline.core.errors import ReadError
from cragline.knowledge.chunking import chunk
from cragline.knowledge.readers import ocr, read
from cragline.text.excerpts import excerpts


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def quotable():
    """What can be quoted from a file, each with the passage that it is cited from."""

    def excerpts_of(path, window=200):
        [document] = read(path)
        assert not isinstance(document, ReadError), document
        chunks = chunk(document, count_tokens=lambda text: len(text.split()), window=window)
        passages = [Passage(id="1", doc_id=document.id, title=document.title, **dict(one)) for one in chunks]
        return {excerpt.shown: passage for passage in passages for excerpt in excerpts(passage)}

    return excerpts_of


@pytest.fixture
def refusal():
    def message(path):
        [error] = read(path)
        assert isinstance(error, ReadError)
        assert str(error).startswith(str(path))
        return str(error)

    return message


@pytest.fixture
def document_of():
    def only(path):
        [document] = read(path)
        assert not isinstance(document, ReadError), document
        return document

    return only


@pytest.fixture(autouse=True)
def without_ocr(request, monkeypatch):
    """As in a plain installation, unless a test asks for `with_ocr`."""
    if "with_ocr" not in request.fixturenames:
        monkeypatch.setattr(ocr, "is_installed", lambda: False)


@pytest.fixture
def with_ocr():
    pytest.importorskip("rapidocr")
