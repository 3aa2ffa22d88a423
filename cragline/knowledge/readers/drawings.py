"""The text, charts and diagrams that Office draws on slides and sheets."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from cragline.knowledge.readers import limits, symbols
from cragline.knowledge.readers.draft import DocumentDraft, joined
from cragline.knowledge.readers.office import attribute, local_name, parse
from cragline.knowledge.readers.tables import Table

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_DAY_ZERO = date(1899, 12, 30)


def paragraphs(element: Any) -> Iterator[Any]:
    yield from element.iter(f"{_DRAWING}p")


def all_text(element: Any) -> str:
    return "" if element is None else "\n".join(map(paragraph_text, paragraphs(element))).strip()


def paragraph_text(paragraph: Any) -> str:
    """A paragraph without what is struck out."""
    runs: list[tuple[str, bool]] = []
    for run in paragraph:
        style = run.find("{*}rPr")
        if local_name(run) == "br":
            runs.append(("\n", False))
        elif local_name(run) in ("r", "fld") and attribute(style, "strike", "noStrike") == "noStrike":
            runs.append((_run_text(run), bool(re.match("[1-9]", attribute(style, "baseline")))))
        elif (formula := run.find(".//{*}oMath")) is not None:
            runs.append((_formula_text(formula), False))
    return joined(runs)


def write_diagram(data: bytes, draft: DocumentDraft) -> None:
    """SmartArt, a box to a paragraph."""
    for paragraph in paragraphs(parse(data)):
        draft.paragraph(paragraph_text(paragraph))


def write_chart(data: bytes, draft: DocumentDraft) -> None:
    """A chart as a table of the values that were saved with it, under its title."""
    chart = parse(data)
    title = all_text(chart.find("{*}chart/{*}title")) or " ".join(_points(chart.find("{*}chart/{*}title")).values())
    units = ", ".join(filter(None, map(all_text, chart.iterfind(".//{*}valAx/{*}title"))))
    names: list[str] = []
    rows: dict[tuple[int, str], dict[int, str]] = {}
    for column, series in enumerate(chart.iter("{*}ser")):
        names.append(" ".join(_points(series.find("{*}tx")).values()) or series.findtext("{*}tx/{*}v") or "")
        labels = _points(series.find("{*}cat")) or _points(series.find("{*}xVal"))
        for index, value in (_points(series.find("{*}val")) or _points(series.find("{*}yVal"))).items():
            rows.setdefault((index, labels.get(index, str(index + 1))), {})[column] = value
    limits.at_most(len(rows) * len(names), limits.CELLS, "values in a chart")
    if not rows:
        draft.paragraph(title)
        draft.leave_out("the values of a chart that holds none of its own")
        return
    body = [[label, *(values.get(column, "") for column in range(len(names)))] for (_, label), values in rows.items()]
    axis = all_text(chart.find(".//{*}catAx/{*}title"))
    draft.table(Table([axis, *names], body, f"{title} ({units})".strip() if units else title))


def _run_text(run: Any) -> str:
    text = symbols.shown(run.findtext("{*}t") or "", attribute(run.find("{*}rPr/{*}latin"), "typeface"))
    font = attribute(run.find("{*}rPr/{*}sym"), "typeface")
    return symbols.PRIVATE.sub(lambda sign: symbols.shown(sign[0], font), text)


def _formula_text(element: Any) -> str:
    if local_name(element) == "t":
        return element.text or ""
    text = "".join(map(_formula_text, element))
    grouped = text if text.isalnum() else f"({text})"
    match local_name(element):
        case "num":
            return f"{grouped}/"
        case "den":
            return grouped
        case "sup" | "sub" if text:
            return ("^" if local_name(element) == "sup" else "_") + grouped
        case "rad":
            return f"√{grouped}"
        case "d":
            return f"({text})"
        case "nary":
            return attribute(element.find("{*}naryPr/{*}chr"), "val", "∫") + text
    return text


def _points(source: Any) -> dict[int, str]:
    """A series' saved values by position. Several levels of labels are joined, the outermost first."""
    found: dict[int, str] = {}
    if source is None:
        return found
    style = source.findtext(".//{*}formatCode") or ""
    is_numeric = source.find(".//{*}numCache") is not None or source.find("{*}numLit") is not None
    inner, *outer = source.findall(".//{*}lvl") or [source]
    for point in inner.iter("{*}pt"):
        text = point.findtext("{*}v") or ""
        found[int(point.get("idx"))] = _number(text, style) if is_numeric else text
    for level in outer:
        starts, label = {int(point.get("idx")): point.findtext("{*}v") for point in level.iter("{*}pt")}, ""
        for index in sorted(found):
            label = starts.get(index) or label
            found[index] = f"{label} {found[index]}"
    return found


def _number(text: str, style: str) -> str:
    try:
        value = float(text)
        if re.search("yy|mmm", style):
            return (_DAY_ZERO + timedelta(days=value)).isoformat()
    except (ValueError, OverflowError):
        return text
    return f"{value * 100:.13g}%" if "%" in style else f"{value:.15g}"
