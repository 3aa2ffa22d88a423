"""The report, for a terminal 100 columns wide."""

from collections.abc import Callable, Iterator, Sequence

from cragline.reports.drift import FEWEST, Drift
from cragline.reports.questions import Asked
from cragline.reports.report import TrendReport, VariantReport
from cragline.reports.totals import Latency, Totals

Cell = Callable[[Totals], object]


def _share(part: int, whole: int) -> str:
    if not whole:
        return "-"
    return "<1%" if 0 < part < whole / 100 else f"{part / whole:.0%}"


def _ended(totals: Totals) -> int:
    return totals.runs - totals.unfinished


def _verifying(totals: Totals, result: str) -> str:
    return _share(totals.verifying_calls.get(result, 0), sum(totals.verifying_calls.values()))


def _latency(latency: Latency | None) -> str:
    return f"{latency.p50:.2f} / {latency.p95:.2f}" if latency else "-"


#: Each measure's name as a row, its name as a column of the trend, and its value.
_MEASURES: list[tuple[str, str | None, Cell]] = [
    ("runs", "runs", lambda t: f"{t.runs:,}"),
    ("unfinished", None, lambda t: t.unfinished),
    ("answered", "answered", lambda t: _share(t.statuses.get("answered", 0), _ended(t))),
    ("unsupported claims", "unsupp.", lambda t: _share(t.claims.get("unsupported", 0), sum(t.claims.values()))),
    ("verifying calls believed", None, lambda t: _verifying(t, "trusted")),
    ("thumbs up / down", "up/down", lambda t: f"{t.helpful}/{t.unhelpful}"),
    ("from the cache or FAQ", "cached", lambda t: _share(t.cache.get("hit", 0) + t.cache.get("faq", 0), _ended(t))),
    ("tokens a run", None, lambda t: f"{(t.input_tokens + t.output_tokens) / t.runs:,.0f}"),
    ("spend", "spend", lambda t: f"${t.cost_usd:,.{2 if t.cost_usd >= 1 else 4}f}" if t.cost_usd else "-"),
    ("spend for 1,000 runs", None, lambda t: f"${1000 * t.cost_usd / t.runs:,.2f}" if t.cost_usd else "-"),
    ("unknown outcomes", "unknown", lambda t: t.unknown_outcomes),
    ("searches of a stale index", "stale", lambda t: _share(t.stale_searches, t.searches)),
    ("stepped down", "stepped", lambda t: _share(t.stepped_down, _ended(t))),
    ("seconds, p50 / p95", "p50 / p95 s", lambda t: _latency(t.seconds)),
]


def as_text(report: TrendReport) -> str:
    whose = f"Tenant {report.tenant}" if report.tenant else "All tenants"
    lines = [f"{whose}, since {report.since:%Y-%m-%d %H:%M} UTC."]
    if report.documents_updated:
        lines[0] += f" Documents were last updated on {report.documents_updated:%Y-%m-%d}."
    if report.unsettled_writes:
        lines.append(f"Writes of unknown outcome to settle: {report.unsettled_writes}. See `cragline effects`.")
    if not report.variants:
        return "\n".join([*lines, "There are no runs in that time; check --since and --tenant."])
    sections = {"Totals": _table(list(_totals(report)))}
    for name, variant in report.variants.items():
        sections[f"Trend of {name}, by {report.by}"] = _table(list(_trend(variant, hourly=report.by == "hour")))
        sections[f"Drift of {name}, before and after {variant.halfway:%Y-%m-%d %H:%M}"] = _drift(variant.drift)
    is_split = len(report.variants) > 1
    sections["Most-asked questions that the documents cannot answer"] = [
        line for asked in report.unanswered for line in _asked(asked, is_split=is_split)
    ]
    sections["Thumbs down and comments"] = [
        f"{one.run_id[:8]}  {f'[{one.variant}] ' * is_split}{_short(one.question)}"
        + f'\n{"":12}"{_short(one.comment, 300)}"' * bool(one.comment)
        for one in report.complaints
    ]
    for title, body in sections.items():
        lines += ["", title, *(f"  {line}" for line in body or ["None."])]
    return "\n".join(lines)


def _totals(report: TrendReport) -> Iterator[list[object]]:
    every = [variant.totals for variant in report.variants.values()]
    yield ["", *report.variants]
    for name, _, cell in _MEASURES:
        yield [name, *map(cell, every)]
        if name == "answered":
            for reason in dict.fromkeys(reason for totals in every for reason in totals.refusals):
                yield [f"  not: {reason}", *(_share(t.refusals.get(reason, 0), _ended(t)) for t in every)]
        if name == "verifying calls believed":
            for result in dict.fromkeys(one for totals in every for one in totals.verifying_calls if one != "trusted"):
                yield [f"  not: {result}", *(_verifying(totals, result) for totals in every)]
    for stage in dict.fromkeys(stage for totals in every for stage in totals.stage_seconds):
        yield [f"  {stage}", *(_latency(totals.stage_seconds.get(stage)) for totals in every)]


def _trend(variant: VariantReport, *, hourly: bool) -> Iterator[list[object]]:
    columns = {column: cell for _, column, cell in _MEASURES if column}
    yield ["", *columns]
    for start, totals in variant.trend.items():
        yield [f"{start:%m-%d %H:00}" if hourly else f"{start:%Y-%m-%d}", *(cell(totals) for cell in columns.values())]


def _drift(found: dict[str, Drift]) -> list[str]:
    if not found:
        return [f"Too few runs to tell: it takes {FEWEST} on each side."]
    table: list[list[object]] = [["", "before", "after", "p", ""]]
    for name, one in found.items():
        label, shape = ("questions on new subjects", ".0%") if name == "questions" else (f"mean {name}", ".2f")
        verdict = "DRIFTED" if one.drifted else "steady"
        table.append([label, format(one.earlier, shape), format(one.later, shape), f"{one.p:.3f}", verdict])
    new = [asked for one in found.values() if one.drifted for asked in one.new]
    return [*_table(table), *(f"new, {asked.times}×: {_short(asked.question)}" for asked in new)]


def _asked(asked: Asked, *, is_split: bool) -> Iterator[str]:
    yield f"{asked.times:>4}×  {_short(asked.question)}"
    yield from (f"{'':7}or: {_short(wording)}" for wording in asked.other_wordings[:2])
    variants = [", ".join(f"{name} {times}" for name, times in asked.variants.items())] if is_split else []
    facts = [f"{asked.askers} asker{'s' * (asked.askers != 1)}", *variants, ", ".join(asked.refusals)]
    yield f"{'':7}({'; '.join(facts)}; run {asked.run_id[:8]})"


def _short(text: str, most: int = 80) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    first, *widths = (max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True))
    return [
        "  ".join([str(name).ljust(first), *map(str.rjust, map(str, cells), widths)]).rstrip() for name, *cells in rows
    ]
