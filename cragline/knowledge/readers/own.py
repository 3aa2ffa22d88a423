"""Readers that an application registers for some extensions."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from cragline.core.documents import Document, Region
from cragline.core.errors import UsageError
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.markdown import markdown_regions, markdown_title

if TYPE_CHECKING:
    from langchain_core.documents import Document as LangChainDocument

#: Gives a file's text as Markdown, a `Document`, or its pages as a LangChain loader does.
Reader: TypeAlias = "Callable[[Path], str | Document | Iterable[LangChainDocument]]"


def by_suffix(readers: Mapping[str, Reader] | None) -> dict[str, Reader]:
    """Check an application's readers, and spell each extension as `Path.suffix` does, in lower case."""
    for extension, reader in (readers or {}).items():
        if not isinstance(extension, str) or not extension.strip("*.") or not callable(reader):
            raise UsageError(f'{extension!r} has no usable reader; give functions by extension: {{"pdf": read_pdf}}.')
    return {f".{extension.lstrip('*.').lower()}": reader for extension, reader in (readers or {}).items()}


def edition(reader: Reader) -> str:
    """The reader's name, with its `version` attribute if it has one."""
    name = getattr(reader, "__qualname__", type(reader).__qualname__)
    return f"{name}@{getattr(reader, 'version', '')}"


def read(path: Path, reader: Reader) -> Document:
    """Call an application's reader. Whatever it raises fails this file alone."""
    try:
        found = reader(path)
        if isinstance(found, Document):
            return found
        if isinstance(found, str):
            return Document(id="", text=found, title=markdown_title(found))
        return _joined(found)
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200].rstrip(".")
        raise Unreadable(f"could not be read by the application's reader ({cause})") from error


def page_of(page: "Document | LangChainDocument") -> int | None:
    """LangChain's PDF loaders count `page` from 0, and Unstructured counts `page_number` from 1."""
    number, index = page.metadata.get("page_number"), page.metadata.get("page")
    return number if isinstance(number, int) else index + 1 if isinstance(index, int) else None


def _joined(pages: Iterable["LangChainDocument"]) -> Document:
    text = ""
    regions: list[Region] = []
    for page in pages:
        for region in markdown_regions(page.page_content):
            start, end = len(text) + region.start, len(text) + region.end
            regions.append(region.replace(start=start, end=end, page=page_of(page)))
        text += f"{page.page_content}\n\n"
    return Document(id="", text=text, title=markdown_title(text), regions=tuple(regions))
