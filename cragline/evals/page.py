"""A report as one offline page."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import PurePosixPath
from typing import Any

from cragline.evals import tables
from cragline.evals.files import file_name
from cragline.evals.report import Change, Report, by_scenario
from cragline.evals.tables import Command, ReportTable
from cragline.evals.trial import Trial
from cragline.traces.viewer.markup import Markup, document, tag

#: The plotted area: its left and top edges, its width and its height.
LEFT, TOP, WIDTH, HEIGHT = 36, 10, 440, 170

#: The name in the legend, the CSS class, and the points.
Series = tuple[str, str, Sequence[tuple[int, float]]]

_STYLE = """
.panels { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 0 14px; }
.plot { display: block; width: 100%; } .plot text { fill: var(--muted); font-size: 11px; }
.plot line { stroke: var(--line); } .plot polyline { fill: none; stroke: currentColor; stroke-width: 2; }
.plot circle, .plot polygon { fill: currentColor; } .plot polygon { opacity: .13; }
.first { color: var(--accent); } .second { color: var(--tool); } .third { color: var(--local); }
.third polyline { stroke-dasharray: 4 4; } .third circle { display: none; }
figcaption { margin-bottom: 8px; font-size: 13px; } figcaption b { margin-right: 14px; }
.pill a { margin: 0 2px; color: inherit; text-decoration: none; } .trials .pill { margin: 1px 4px 1px 0; }
.trials td:nth-child(1) { min-width: 14em; } .trials td:nth-child(2) { white-space: nowrap; }
.failure { margin-top: 10px; } .regression { color: var(--bad); font-weight: 600; }
"""


def of(suite: str, report: Report, change: Change | None, command: Command) -> str:
    summary = report.summary()
    plots = {"Reliability": _reliability, "Success by length": _lengths}
    panels = [
        _section(table.title, plots[table.title](summary) if table.title in plots else None, _table(table))
        for table in tables.tables(summary)
    ]
    header = [
        tag("p", f"Evaluation of {suite}", class_="label"),
        tag("h1", tables.headline(summary)),
        [
            tag("p", line, class_="regression" if change.regressions else None)
            for line in tables.against_baseline(change)
        ]
        if change
        else None,
        [tag("p", note, class_="muted") for note in report.notes],
    ]
    failures = [
        tag("div", tag("b", title), " ", _links(trial), _explained(trial, command), class_="failure")
        for title, trial in tables.first_failures(report)
    ]
    body = [
        tag("div", panels, class_="panels"),
        _section("Failures", failures) if failures else None,
        _section("Trials, by seed", tag("table", _scenarios(report), class_="trials")),
    ]
    return document(f"{suite} · cragline", tag("main", header, body), style=_STYLE)


def of_comparison(suite: str, result: dict[str, Any]) -> str:
    header = [
        tag("p", f"Comparison on {suite}", class_="label"),
        tag("h1", [[" · " * bool(n), _link(name)] for n, name in enumerate(result["settings"])]),
        [tag("p", note, class_="muted") for note in (tables.comparison_headline(result), *result["notes"])],
    ]
    panels = tag(
        "div", [_section(table.title, _table(table)) for table in tables.side_by_side(result)], class_="panels"
    )
    return document(f"{suite} · cragline", tag("main", header, panels), style=_STYLE)


def _link(setting: str) -> Markup:
    return tag("a", setting, href=f"{file_name(setting)}/report.html")


def _section(title: str, *content: object) -> Markup:
    return tag("section", tag("h2", title), content)


def _table(table: ReportTable) -> Markup:
    rows = [tag("tr", [tag("td", cell) for cell in row]) for row in table.rows]
    return tag("table", tag("tr", [tag("th", heading) for heading in table.headings]), rows)


def _explained(trial: Trial, command: Command) -> Markup:
    return tag("pre", "\n".join([f"Asked: {trial.question}", *tables.explained(trial, command)]))


def _scenarios(report: Report) -> Iterator[Markup]:
    for name, trials in sorted(by_scenario(report).items(), key=lambda item: all(one.passed for one in item[1])):
        tally = f"{sum(trial.passed for trial in trials)}/{len(trials)}"
        yield tag("tr", tag("td", name), tag("td", tally), tag("td", map(_links, trials)))


def _links(trial: Trial) -> Markup:
    """To the page of each turn: the first shows the seed, and the others their number."""
    words = [f"{'✓' if trial.passed else '✗'} {trial.seed}", *(f"›{n}" for n in range(2, len(trial.traces) + 1))]
    pages = [PurePosixPath(file).with_suffix(".html") for file in trial.traces]
    links = [tag("a", text, href=page) for text, page in zip_longest(words, pages)]
    return tag("span", links, class_=f"pill {'answered' if trial.passed else 'failed'}", title=trial.cause)


def _reliability(summary: dict[str, Any]) -> Markup:
    def points(name: str, key: str = "value") -> list[tuple[int, float]]:
        return [(k, estimate[key]) for k, estimate in summary[name].items()]

    band = [*points("pass^k", "low"), *reversed(points("pass^k", "high"))]
    series = [("pass^k, with its 95% interval", "first", points("pass^k")), ("pass@k", "second", points("pass@k"))]
    return _plot("k", series, band)


def _lengths(summary: dict[str, Any]) -> Markup:
    def points(key: str) -> list[tuple[int, float]]:
        return [(length["steps"], length[key]) for length in summary["lengths"]]

    steps = [length["steps"] for length in summary["lengths"]]
    curve = [(n, summary["step_success"] ** n) for n in range(steps[0], steps[-1] + 1)]
    series = [("passed", "first", points("passed")), ("unaided", "second", points("unaided")), ("p^n", "third", curve)]
    return _plot("steps", series)


def _plot(across: str, series: Sequence[Series], band: Sequence[tuple[int, float]] = ()) -> Markup:
    """Shares from 0 to 1, against whole numbers."""
    first, last = (end(n for _, _, points in series for n, _ in points) for end in (min, max))

    def x(n: int) -> float:
        return LEFT + WIDTH * ((n - first) / (last - first) if last > first else 0.5)

    def y(share: float) -> float:
        return TOP + HEIGHT * (1.0 - share)

    def path(points: Sequence[tuple[int, float]]) -> str:
        return " ".join(f"{x(n):.1f},{y(share):.1f}" for n, share in points)

    marks = [tag("text", across, x=LEFT + WIDTH // 2, y=y(0) + 31, text_anchor="middle")]
    for share in (0, 0.25, 0.5, 0.75, 1):
        marks.append(tag("line", x1=LEFT, x2=LEFT + WIDTH, y1=y(share), y2=y(share)))
        marks.append(tag("text", f"{share:g}", x=LEFT - 8, y=y(share) + 4, text_anchor="end"))
    ticks = range(first, last + 1, (last - first) // 12 + 1)
    marks += [tag("text", n, x=x(n), y=y(0) + 16, text_anchor="middle") for n in ticks]
    marks.append(tag("polygon", points=path(band), class_="first"))
    for _, look, points in reversed(series):
        dots = [tag("circle", cx=x(n), cy=y(share), r=3) for n, share in points]
        marks.append(tag("g", tag("polyline", points=path(points)), dots, class_=look))
    label = f"{', '.join(name for name, _, _ in series)} against {across}"
    box = f"0 0 {LEFT + WIDTH + 14} {TOP + HEIGHT + 36}"
    legend = tag("figcaption", [tag("b", name, class_=look) for name, look, _ in series])
    return tag("figure", tag("svg", marks, viewBox=box, class_="plot", role="img", aria_label=label), legend)
