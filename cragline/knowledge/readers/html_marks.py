"""What a page says without words: text that its styles strike out, icons, ticked boxes and formulas."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import tinycss2
from cssselect import HTMLTranslator, SelectorError
from lxml import etree

from cragline.knowledge.readers.symbols import UNKNOWN, icon_meaning

_STRUCK = re.compile(r"text-decoration(?:-line)?\s*:[^;]*line-through", re.IGNORECASE)
#: The names that frameworks give the style, for pages whose style sheet is elsewhere.
_STRUCK_CLASSES = {"line-through", "text-decoration-line-through", "strikethrough", "strike", "text-strike"}
_ICON_FONT = re.compile(r"material-(?:icons|symbols)")
_MOST_RULES = 200


def as_text(page: Any, fetch: Callable[[str], bytes | None] | None) -> None:
    """Remove what is struck out, and write the other marks as text in their place."""
    for element in list(_struck(page, fetch)):
        if element.tag in ("td", "th", "tr"):
            for cell in element.findall("*") if element.tag == "tr" else [element]:
                _set_text(cell, "")
        else:
            element.clear(keep_tail=True)
    for formula in list(page.iter("math")):
        _set_text(formula, _formula(formula).strip())
    for field in page.iter("input"):
        if field.get("type", "").lower() in ("checkbox", "radio") and not _is_switch(field):
            field.text = "☑ " if field.get("checked") is not None else "☐ "
    for cell in page.iter("td", "th"):
        _name_icons(cell)


def inline_data(address: str) -> bytes | None:
    """The bytes of a `data:` address."""
    with suppress(ValueError):
        return base64.b64decode(address.partition(";base64,")[2]) if address.startswith("data:") else None
    return None


def _set_text(element: Any, text: str) -> None:
    element[:] = []
    element.text = text


def _struck(page: Any, fetch: Callable[[str], bytes | None] | None) -> Iterator[Any]:
    yield from page.iter("del", "s", "strike")
    for element in page.xpath(
        "//*[contains(@style, 'through') or contains(@class, 'through') or contains(@class, 'strike')]"
    ):
        if _STRUCK.search(element.get("style", "")) or _STRUCK_CLASSES & set(element.get("class", "").split()):
            yield element
    sheets = [style.text or "" for style in page.iter("style")]
    for address in page.xpath("//link[@rel='stylesheet']/@href") if fetch else ():
        sheets.append(((fetch and fetch(address)) or b"").decode(errors="replace"))
    rules = (rule for sheet in sheets if _STRUCK.search(sheet) for rule in tinycss2.parse_stylesheet(sheet))
    striking = [
        rule for rule in rules if rule.type == "qualified-rule" and _STRUCK.search(tinycss2.serialize(rule.content))
    ]
    for rule in striking[:_MOST_RULES]:
        for selector in tinycss2.serialize(rule.prelude).split(","):
            with suppress(SelectorError, etree.XPathError):  # such as ::before, which styles no text of the page
                yield from page.xpath(HTMLTranslator().css_to_xpath(selector))


def _is_switch(field: Any) -> bool:
    """Themes open their menus and tabs with unseen boxes."""
    names = " ".join(field.get(name, "") for name in ("class", "name", "id", "role"))
    return bool(re.search(r"toggle|tab(?!le)|menu|drawer|dropdown|button", names))


def _name_icons(cell: Any) -> None:
    """In a table's cell, an icon with nothing beside it is the cell's value."""
    for icon in cell.iterfind(".//*[@class]"):
        if _ICON_FONT.search(icon.get("class")):
            icon.text = icon_meaning(icon.text or "") or icon.text
    if cell.find(".//table") is not None:
        return
    for unseen in cell.iterfind(".//span[@class]"):
        if (
            re.search("sr-only|visually-hidden", unseen.get("class"))
            and "".join(cell.itertext()).strip() == unseen.text
        ):
            del unseen.attrib["class"]
    if "".join(cell.xpath(".//text()[not(ancestor::svg)]")).strip():
        return
    parts = list(cell.iter())
    labels = (part.get(name) for part in parts for name in ("aria-label", "alt", "title"))
    label = next(filter(None, labels), None) or cell.findtext(".//title") or ""
    names = " ".join(
        value.rpartition("/")[2]
        for part in parts
        for name, value in part.items()
        if name in ("class", "src", "href", "xlink:href", "data-icon", "name", "icon") and not value.startswith("data:")
    )
    is_drawn = any(part.tag in ("img", "svg", "i") for part in parts)
    if label:
        _set_text(cell, (len(label.split()) == 1 and icon_meaning(label)) or label)
    elif meaning := icon_meaning(re.sub(r"\bno-\w+|\b[a-z]+-x-\d\S*", "", names)) or (UNKNOWN if is_drawn else ""):
        _set_text(cell, meaning)


def _formula(element: Any) -> str:
    """MathML on one line, such as (a+b)/2."""
    if str(element.tag).startswith("annotation"):
        return ""
    parts = [_formula(child) for child in element]
    grouped = [part if re.fullmatch(r"[\w.]*", part) else f"({part})" for part in parts]
    marks = {"mfrac": "/", "msup": "^", "msub": "_", "msubsup": "_^", "munderover": "_^", "munder": "_"}.get(
        element.tag
    )
    if marks and len(parts) == len(marks) + 1:
        return grouped[0] + "".join(mark + part for mark, part in zip(marks, grouped[1:], strict=True))
    text = (element.text or "").strip() + "".join(parts)
    return f"√({text})" if element.tag == "msqrt" else f"{text}; " if element.tag == "mtr" else text
