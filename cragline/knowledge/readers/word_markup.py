"""Markup that anydoc passes over or misreads, rewritten as plain text before it sees the file.

That is symbol fonts, raised digits, hidden and deleted text, form fields, charts' titles, and headers and footers.
"""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from lxml import etree

from cragline.knowledge.readers import office, symbols
from cragline.knowledge.readers.draft import raised_text
from cragline.knowledge.readers.office import OpenDocumentStyles, attribute

#: Stands in the text for a chart, by its number, between two code points that are never characters.
CHART = re.compile("\ufdd0(\\d+)\ufdd1")

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_RTF_TOKEN = re.compile(
    rb"\\(?P<word>[a-z]+)(?P<number>-?\d+)? ?|\\'(?P<hex>[0-9a-fA-F]{2})|\\.|[{}]|[^\\{}]+", re.DOTALL
)
_RTF_FONT = re.compile(rb"\\f(\d+)(?:\\[a-z]+-?\d* ?|\{\\\*[^{}]*\})+([^\\{};]+)")
_RTF_SYMBOL_FIELD = re.compile(
    rb'\{\\field\s*\{\\\*\\fldinst[ {]*SYMBOL (\d+) \\\\f "([^"]+)"[^{}]*\}+\s*\{\\fldrslt[^{}]*\}\}'
)
_ARROWS = "the arrows in its diagrams"
_UNREAD = {
    _ARROWS: re.compile(rb'(?:tail|head)End type="(?!none)|<draw:connector'),
    "the boxes and choices of its form": re.compile(
        rb"FORMCHECKBOX|FORMDROPDOWN|<form:(?:checkbox|radio|listbox|text)"
    ),
    "its headers and footers": re.compile(rb"\{\\(?:header|footer)[lrf]?\b(?:\\[a-z]+-?\d*+ ?|[{\s])*+[A-Za-z]"),
}


class Prepared(NamedTuple):
    data: bytes
    title: str = ""
    #: The distinct lines of its headers and footers.
    margins: tuple[str, ...] = ()
    charts: tuple[bytes, ...] = ()
    #: What it holds that is not read.
    unread: tuple[str, ...] = ()


def prepare(path: Path) -> Prepared:
    with path.open("rb") as file:
        is_rtf = file.read(5) == b"{\\rtf"
    if is_rtf:
        data = path.read_bytes()
        return Prepared(_rtf(data), unread=_unread(data))
    archive = office.open_archive(path)
    return _open_document(archive) if "content.xml" in archive.NameToInfo else _Word(archive).prepared()


def _margins(paragraphs: Iterable[tuple[str, bool]]) -> tuple[str, ...]:
    """Each paragraph comes with whether it holds the page's number, which alone says nothing."""
    lines = ((" ".join(text.split()), is_numbered) for text, is_numbered in paragraphs)
    return tuple(dict.fromkeys(text for text, is_numbered in lines if len(text) > 20 * is_numbered))


class _Word:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._main = next(office.linked(archive, "", "officeDocument"), "word/document.xml")
        styles = (style for part in self._linked("styles") for style in self._parsed(part).iter(f"{_W}style"))
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._title = ""
        self._charts: list[bytes] = []

    def prepared(self) -> Prepared:
        changed = {
            part: etree.tostring(self._plain(part)) for part in [self._main, *self._linked("footnotes", "endnotes")]
        }
        data = office.rewritten(self._archive, lambda name, data: changed.get(name, data)).getvalue()
        return Prepared(
            data,
            self._title,
            _margins(self._margin_paragraphs()),
            tuple(self._charts),
            _unread(changed[self._main], (_ARROWS,)),
        )

    def _linked(self, *kinds: str) -> Iterator[str]:
        return office.linked(self._archive, self._main, *kinds)

    def _parsed(self, part: str) -> Any:
        return office.parse(self._archive.read(part))

    def _margin_paragraphs(self) -> Iterator[tuple[str, bool]]:
        for part in self._linked("header", "footer"):
            for paragraph in self._plain(part).iter(f"{_W}p"):
                yield _text(paragraph), bool(re.search(rb"\bPAGE\b", etree.tostring(paragraph)))

    def _plain(self, part: str) -> Any:
        root = self._parsed(part)
        for row in root.findall(f".//{_W}tr/{_W}trPr/{_W}del/../.."):
            row.getparent().remove(row)
        for paragraph in list(root.iter(f"{_W}p")):
            style = self._styles.get(attribute(paragraph.find(f"{_W}pPr/{_W}pStyle"), "val"))
            name = "" if style is None else attribute(style.find(f"{_W}name"), "val").lower()
            if re.fullmatch(r"toc \d", name) or (style is not None and _is_on(style.find(f"{_W}rPr/{_W}vanish"))):
                paragraph[:] = []
            elif name == "title":
                self._title = self._title or _text(paragraph)
            if style is not None:
                self._state_numbering(paragraph, style)
        _fill_skipped_levels(root)
        for run in list(root.iter(f"{_W}r")):
            self._mend_run(run)
        for sign in list(root.iter(f"{_W}sym", f"{_W}noBreakHyphen", f"{_W}ffData")):
            _replace(sign.getparent() if sign.tag == f"{_W}ffData" else sign, _sign_text(sign))
        links = office.links(self._archive, part)
        for chart in list(root.iter("{*}chart")):
            drawing = next(chart.iterancestors(f"{_W}drawing"), None)
            if drawing is not None and (link := links.get(attribute(chart, "id"))):
                _replace(drawing, f"\ufdd0{len(self._charts)}\ufdd1")
                drawing.clear()
                self._charts.append(self._archive.read(link.part))
        return root

    def _state_numbering(self, paragraph: Any, style: Any) -> None:
        """Write the list and level that a paragraph has from its styles on itself, or "1.1" would be counted as "2"."""
        settings: dict[str, str] = {}
        for source in [paragraph, *self._with_bases(style)]:
            for setting in source.iterfind(f"{_W}pPr/{_W}numPr/*"):
                settings.setdefault(setting.tag, attribute(setting, "val"))
        if f"{_W}numId" in settings and f"{_W}ilvl" in settings:
            etree.strip_elements(properties := paragraph.find(f"{_W}pPr"), f"{_W}numPr")
            numbering = etree.SubElement(properties, f"{_W}numPr")
            for tag, value in settings.items():
                etree.SubElement(numbering, tag, {f"{_W}val": value})

    def _with_bases(self, style: Any) -> list[Any]:
        styles: list[Any] = []
        while style is not None and style not in styles:
            styles.append(style)
            style = self._styles.get(attribute(style.find(f"{_W}basedOn"), "val"))
        return styles

    def _mend_run(self, run: Any) -> None:
        settings = self._settings(run)
        if any(_is_on(settings.get(name)) for name in ("vanish", "dstrike")):
            run[:] = []
            return
        font = attribute(settings.get("rFonts"), "ascii")
        for text in run.iterfind(f"{_W}t") if symbols.font_of(font) else ():
            text.text = symbols.shown(text.text or "", font)
        if _is_raised(settings) and (text := run.find(f"{_W}t")) is not None:
            before = next(run.itersiblings(f"{_W}r", preceding=True), None)
            if before is None or not _is_raised(self._settings(before)):
                text.text = raised_text(text.text or "")

    def _settings(self, run: Any) -> dict[str, Any]:
        """A run's own properties over those of its character style."""
        if (own := run.find(f"{_W}rPr")) is None:
            return {}
        settings = {office.local_name(setting): setting for setting in own}
        if (style := self._styles.get(attribute(settings.get("rStyle"), "val"))) is not None:
            return {office.local_name(setting): setting for setting in style.iterfind(f"{_W}rPr/*")} | settings
        return settings


def _fill_skipped_levels(root: Any) -> None:
    """Word counts a level that is skipped: after 2 and 2.1.1 comes 2.2. An empty item makes anydoc count it too."""
    depths: dict[str, int] = {}
    for numbering in list(root.iterfind(f".//{_W}p/{_W}pPr/{_W}numPr[{_W}ilvl]")):
        own_list, level = (
            attribute(numbering.find(f"{_W}numId"), "val"),
            int(attribute(numbering.find(f"{_W}ilvl"), "val", "0")),
        )
        for skipped in range(depths.get(own_list, level) + 1, min(level, 9)):
            empty, own = etree.Element(f"{_W}p"), deepcopy(numbering)
            own.find(f"{_W}ilvl").set(f"{_W}val", str(skipped))
            etree.SubElement(empty, f"{_W}pPr").append(own)
            numbering.getparent().getparent().addprevious(empty)
        depths[own_list] = level


def _text(paragraph: Any) -> str:
    return "".join(part.text or " " for part in paragraph.iter(f"{_W}t", f"{_W}tab"))


def _is_on(setting: Any) -> bool:
    return setting is not None and attribute(setting, "val") in ("", "1", "true", "on")


def _is_raised(settings: dict[str, Any]) -> bool:
    return attribute(settings.get("vertAlign"), "val") == "superscript"


def _replace(element: Any, text: str) -> None:
    """Put text before an element of a run, which anydoc itself makes nothing of."""
    written = etree.Element(f"{_W}t", {"{http://www.w3.org/XML/1998/namespace}space": "preserve"})
    written.text = text
    element.addprevious(written)


def _sign_text(sign: Any) -> str:
    if sign.tag == f"{_W}noBreakHyphen":
        return "-"
    if sign.tag == f"{_W}sym":
        return symbols.shown(chr(max(int(attribute(sign, "char", "FFFD"), 16), 0x20)), attribute(sign, "font"))
    if (box := sign.find(f"{_W}checkBox")) is not None:
        checked = box.find(f"{_W}checked")
        return "☑" if _is_on(box.find(f"{_W}default") if checked is None else checked) else "☐"
    entries = [attribute(entry, "val") for entry in sign.iter(f"{_W}listEntry")]
    chosen = int(attribute(sign.find(f"{_W}ddList/{_W}result"), "val", "0"))
    return "".join(entries[chosen : chosen + 1])


def _open_document(archive: ZipFile) -> Prepared:
    content = office.parse(archive.read("content.xml"))
    common = office.parse(archive.read("styles.xml")) if "styles.xml" in archive.NameToInfo else content
    styles = OpenDocumentStyles(common, content)
    title = ""
    for element in list(content.iter("{*}p", "{*}h", "{*}span")):
        name = attribute(element, "style-name")
        if styles.setting(name, "display") == "none":
            element.clear(keep_tail=True)
        if element.text:
            element.text = symbols.shown(element.text, styles.setting(name, "font-name").rstrip("1"))
            element.text = raised_text(element.text) if styles.is_raised(name) else element.text
        title = title or ("".join(element.itertext()) if name == "Title" else "")
    margins = (
        ("".join(paragraph.itertext()), paragraph.find(".//{*}page-number") is not None)
        for paragraph in common.iterfind(".//{*}master-page//{*}p")
    )
    changed = {"content.xml": etree.tostring(content)}
    data = office.rewritten(archive, lambda name, data: changed.get(name, data)).getvalue()
    return Prepared(data, title, _margins(margins), unread=_unread(changed["content.xml"]))


def _unread(markup: bytes, kinds: Iterable[str] = _UNREAD) -> tuple[str, ...]:
    return tuple(what for what in kinds if _UNREAD[what].search(markup))


class _RtfStyle(NamedTuple):
    font: str | None = None
    is_raised: bool = False
    is_unseen: bool = False
    #: Within a table of fonts, styles or lists, a picture or a field's instruction.
    is_setting: bool = False


def _rtf(data: bytes) -> bytes:
    data = _RTF_SYMBOL_FIELD.sub(lambda field: _rtf_text(symbols.shown(chr(int(field[1])), field[2].decode())), data)
    fonts = {number: symbols.font_of(name.decode("latin-1")) for number, name in reversed(_RTF_FONT.findall(data))}
    styles, written = [_RtfStyle()], []
    is_substitute = False
    for token in _RTF_TOKEN.finditer(data):
        style, text = styles[-1], token[0]
        is_text = bool(token["hex"]) or token["word"] == b"u" or text[:1] not in b"\\{}"
        if text == b"{":
            styles.append(style)
        elif text == b"}":
            styles = styles[:-1] or styles
        elif not is_text:
            styles[-1] = _restyled(style, token, fonts)
        elif style.is_setting:
            pass
        elif style.is_unseen:
            text = b"{}"
        elif style.font:
            letters = (
                chr(int(token["number"]) % 0x10000)
                if token["word"]
                else chr(int(token["hex"], 16))
                if token["hex"]
                else text.decode("latin-1")
            )
            text = _rtf_text(symbols.shown(letters[is_substitute:].strip("\r\n"), style.font))
        elif style.is_raised and re.match(rb"[\r\n]*-?\d", text):
            text, styles[-1] = b"^" + text, style._replace(is_raised=False)
        # A Unicode character is followed by its substitute for older programs.
        is_substitute = token["word"] == b"u"
        written.append(text)
    return b"".join(written)


def _restyled(style: _RtfStyle, token: re.Match[bytes], fonts: dict[bytes, str | None]) -> _RtfStyle:
    is_on = token["number"] != b"0"
    match token["word"]:
        case b"f":
            return style._replace(font=fonts.get(token["number"]))
        case b"plain":
            return _RtfStyle(is_setting=style.is_setting)
        case b"super" | b"nosupersub" | b"sub":
            return style._replace(is_raised=token["word"] == b"super")
        case b"v" | b"deleted" | b"striked":
            return style._replace(is_unseen=is_on)
        case b"fonttbl" | b"stylesheet" | b"listtable" | b"listtext" | b"pntext" | b"pict" | b"fldinst" | b"object":
            return style._replace(is_setting=True)
    return style


def _rtf_text(text: str) -> bytes:
    units = memoryview(text.encode("utf-16-le")).cast("h")
    return b"{\\f9999\\uc0" + b"".join(b"\\u%d " % unit for unit in units) + b"}"
