"""Web pages, without their navigation."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lxml import etree

from cragline.core.documents import Document
from cragline.core.errors import ReadError
from cragline.knowledge.readers import html_marks, limits
from cragline.knowledge.readers.decoding import read_text
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.lists import numeral
from cragline.knowledge.readers.tables import Cell, in_one_cell, spread, table_of


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_BLOCKS = _HEADINGS | _names(
    "p div section article main header footer aside ul ol li dl dt dd blockquote pre figure figcaption address "
    "details summary table caption tr td th hr form fieldset center body"
)
_NEVER_CONTENT = _names("head script style noscript template svg nav select iframe textarea dialog")
_FURNITURE_ROLES = _names("navigation banner contentinfo search menu menubar toolbar dialog doc-backlink")
_FURNITURE_NAMES = re.compile(
    r"(?:^|[\s_-])(?:nav|navbar|navbox|navigation|menu|breadcrumbs?|sidebar|footer|toc|cookies?|pagination|share|skip"
    r"|editsection|headerlink|backlink|noprint|catlinks|sr-only)(?:$|[\s_-])",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")


#: Gives the bytes of a style sheet or picture that the page links to, or None.
Fetch = Callable[[str], bytes | None]


def read(path: Path) -> Document:
    draft = DocumentDraft()
    return draft.document(write_page(read_text(path), draft, partial(_beside, path)))


def html_text(markup: str) -> str:
    """What a page says, as Markdown."""
    draft = DocumentDraft()
    try:
        write_page(markup, draft, None)
    except Unreadable as why:
        raise ReadError(f"The page {why}.") from None
    return draft.document().text.strip()


def write_page(markup: str, draft: DocumentDraft, fetch: Fetch | None) -> str:
    """Write a page's main content, and give its title. With no `fetch`, its pictures are passed over."""
    if (page := _parsed(markup, fetch)) is None:
        return ""
    title = page.findtext("head/title") or ""
    content = _content(page)
    _drop_furniture(content, len(_text(content)), in_article=content is not page)
    _Writer(draft, fetch).block(content)
    heading = next((" ".join(_text(first).split()) for first in content.iter("h1")), "")
    return heading if heading and (not title or heading in title) else title


def write_fragment(markup: str, draft: DocumentDraft, fetch: Fetch | None = None) -> None:
    """Write HTML that has no navigation around it, such as a message or a chapter."""
    if (page := _parsed(markup, fetch)) is not None:
        etree.strip_elements(page, *_NEVER_CONTENT, with_tail=False)
        _Writer(draft, fetch).block(page)


def _parsed(markup: str, fetch: Fetch | None) -> Any:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    page = etree.fromstring(markup.encode(errors="replace"), parser) if markup.strip() else None
    if page is not None:
        _check_depth(page)
        html_marks.as_text(page, fetch)
    return page


def _beside(page: Path, address: str) -> bytes | None:
    """A file in or under the page's own folder. Nothing else is opened, and nothing is downloaded."""
    try:
        file = (page.parent / unquote(urlsplit(address).path)).resolve()
        is_beside = file.is_relative_to(page.parent.resolve()) and not urlsplit(address).netloc
        return file.read_bytes() if is_beside and file.is_file() and file.stat().st_size < limits.LINE_BYTES else None
    except (OSError, ValueError):
        return None


def _check_depth(page: Any) -> None:
    depth = 0
    for event, _ in etree.iterwalk(page, events=("start", "end")):
        limits.check_nesting(depth := depth + (1 if event == "start" else -1))


def _content(page: Any) -> Any:
    etree.strip_elements(page, *_NEVER_CONTENT, with_tail=False)
    marked = [main for main in page.xpath("//main | //*[@role='main']") if _text(main).strip()]
    return marked[0] if len(marked) == 1 else page


def _drop_furniture(parent: Any, page_length: int, *, in_article: bool) -> None:
    for element in parent:
        if _is_furniture(element, page_length, in_article):
            element.clear(keep_tail=True)
        else:
            _drop_furniture(element, page_length, in_article=in_article or element.tag in ("article", "section"))


def _is_furniture(element: Any, page_length: int, in_article: bool) -> bool:
    if element.get("role") in _FURNITURE_ROLES or (element.tag == "footer" and not in_article):
        return True
    if element.tag == "sup":
        return bool(re.fullmatch(r"\s*\[[^\]]*\]\s*", _text(element)))
    if element.tag == "button":
        return element.get("aria-expanded") is None and element.getparent().tag not in _HEADINGS
    if element.tag == "span" and _HIDDEN.search(element.get("style", "")):
        return True
    if element.tag in _HEADINGS or element.tag in ("p", "section", "body"):
        return False
    is_named = _FURNITURE_NAMES.search(f"{element.get('class', '')} {element.get('id', '')}")
    if not is_named and (element.tag not in ("header", "aside", "ul") or in_article):
        return False
    # A name proves little: "has-sidebar" may wrap the page, and "menu" may list dishes. Navigation is mostly links.
    length, linked = len("".join(_text(element).split())), sum(len(_text(a).strip()) for a in element.iter("a"))
    if element.tag == "ul" and not is_named:
        is_introduced = getattr(element.getprevious(), "tag", None) in ("p", *_HEADINGS)
        return not is_introduced and linked >= 0.9 * length and length < page_length / 2
    return length < page_length / 2 and (
        linked >= 0.4 * length or bool(re.search("cookie|footer|sr-only", is_named[0] if is_named else ""))
    )


def _text(element: Any) -> str:
    return "".join(element.itertext())


class _Writer:
    """Gathers inline text until a block begins or ends."""

    def __init__(self, draft: DocumentDraft, fetch: Fetch | None) -> None:
        self._draft, self._fetch = draft, fetch
        self._inline: list[str] = []
        self._marker = ""
        #: How many list items lie around the current place.
        self._depth = 0

    def block(self, element: Any) -> None:
        self._flush()
        if element.tag in _HEADINGS:
            self._draft.heading(int(element.tag[1]), _flat(element).rstrip("#¶ "))
        elif element.tag == "pre":
            self._draft.code("".join(_parts(element, "")))
        elif element.tag == "table" and _holds_data(element):
            self._table(element)
        else:
            self._children(element)
            self._flush()

    def _children(self, element: Any) -> None:
        self._inline.append(_spaced(element.text))
        number = _whole_number(element.get("start"))
        for child in element:
            if child.tag == "li":
                number = _whole_number(child.get("value") or str(number))
                self._item(child, f"{numeral(number, element.get('type', '1'))}. " if element.tag == "ol" else "- ")
                number += 1
            elif child.tag in _BLOCKS:
                self.block(child)
            elif child.tag == "img":
                self._picture(child)
            else:
                self._inline.append(_lead(child))
                self._children(child)
            self._inline.append(_spaced(child.tail))

    def _item(self, item: Any, marker: str) -> None:
        self._flush()
        self._marker, self._depth = marker, self._depth + 1
        self.block(item)
        self._marker, self._depth = "", self._depth - 1

    def _picture(self, picture: Any) -> None:
        """A picture elsewhere is no part of the file, though it is reported if it is shown at some size."""
        if self._fetch is None:
            return
        address = picture.get("src", "")
        if data := html_marks.inline_data(address) or self._fetch(address):
            self._draft.picture(data)
        elif _whole_number(picture.get("width")) >= 300 or picture.getparent().tag == "figure":
            self._draft.leave_out("the pictures that it links to")

    def _flush(self) -> None:
        if text := "".join(self._inline).strip():
            self._draft.paragraph(self._marker + text, indent=2 * (self._depth - bool(self._marker)))
            self._marker = ""
        self._inline.clear()

    def _table(self, table: Any) -> None:
        rows = [cells for row in _rows(table) if any(map(_flat, cells := row.xpath("th | td")))]
        grid = _grid(table)
        caption = " ".join(map(_flat, table.xpath("caption | parent::figure/figcaption")))
        tags = [[cell.tag for cell in row] for row in rows]
        marked = len(list(takewhile(_is_heading_row, rows)))
        if max(map(len, grid), default=0) == 2 and ["th", "td"] in tags and ["th", "th"] not in tags:
            for line in [[caption], *grid]:
                self._draft.paragraph(": ".join(dict.fromkeys(text.rstrip(":") for text in line if text)))
        else:
            has_headings = any(len(row) > 1 for row in rows[:marked]) and marked < len(rows)
            self._draft.table(table_of(grid, heading_rows=marked if has_headings else None, caption=caption))


def _grid(table: Any) -> list[list[str]]:
    return spread([_cell(cell) for cell in row.xpath("th | td")] for row in _rows(table))


def _rows(table: Any) -> list[Any]:
    return [*table.xpath("thead/tr"), *table.xpath("tr | tbody/tr"), *table.xpath("tfoot/tr")]


def _is_heading_row(cells: list[Any]) -> bool:
    return cells[0].getparent().getparent().tag == "thead" or all(cell.tag == "th" for cell in cells if _flat(cell))


def _holds_data(table: Any) -> bool:
    """Tables are also used to lay out a page."""
    rows = _rows(table)
    if table.get("role") == "presentation" or len(rows) < 2 or all(len(row) < 2 for row in rows):
        return False
    if next(table.iterdescendants("table", "h1", "h2", "h3"), None) is None or len(rows[0].findall("th")) > 1:
        return True
    # With a table or a heading in a cell, it still holds data if it is a full grid of short cells.
    lengths = sorted(len(_text(cell).strip()) for row in rows for cell in row)
    return (
        len(rows) > 2 and len({len(row) for row in rows}) == 1 and lengths[-1] < 500 and lengths[len(lengths) // 4] > 0
    )


def _cell(cell: Any) -> Cell:
    return Cell(_flat(cell), _whole_number(cell.get("colspan")), _whole_number(cell.get("rowspan")))


def _whole_number(text: str | None) -> int:
    return max(int(text), 1) if text and re.fullmatch(r"[0-9]{1,6}", text) else 1


def _flat(element: Any) -> str:
    return " ".join("".join(_parts(element, ", ")).split()).strip(", ").replace(" , ", ", ")


def _parts(element: Any, between_items: str) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        yield between_items if child.tag == "li" and child.getprevious() is not None else _lead(child)
        yield from [in_one_cell(_grid(child))] if child.tag == "table" else _parts(child, between_items)
        yield " " if child.tag in _BLOCKS and between_items else ""
        yield child.tail or ""


def _lead(element: Any) -> str:
    """What keeps an element's text from running into the text before it: 10² must not become 102."""
    if element.tag == "sup" and re.match(r"[-−]?\d", element.text or ""):
        return "^"
    return "\n" if element.tag == "br" or element.tag in _BLOCKS else ""


def _spaced(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")
