"""A report as files: JSON, JUnit XML, and a page that links to those of its traces."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from cragline.evals import page
from cragline.evals.files import file_name
from cragline.evals.report import Change, Report, by_scenario
from cragline.evals.tables import Command, explained
from cragline.runtime.trace import Trace, write
from cragline.traces import viewer

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_data(report: Report, change: Change | None, command: Command) -> dict[str, Any]:
    return {
        "summary": report.summary(),
        "baseline": change._asdict() if change else None,
        "failures": [{"scenario": one.scenario, "seed": one.seed, "command": command(one)} for one in report.failures],
        **report.model_dump(mode="json"),
    }


def save(folder: Path, suite: str, report: Report, change: Change | None, command: Command) -> None:
    write(folder / "report.json", json.dumps(as_data(report, change, command), indent=1))
    write(folder / "junit.xml", _junit(suite, report, command))
    write(folder / "report.html", page.of(suite, report, change, command))
    for file in (folder / file for trial in report.trials for file in trial.traces):
        write(file.with_suffix(".html"), viewer.page(Trace.load(file)))


def save_comparison(
    folder: Path, suite: str, result: dict[str, Any], played: Mapping[str, Report], command: Command
) -> None:
    write(folder / "comparison.json", json.dumps(result, indent=1))
    write(folder / "comparison.html", page.of_comparison(suite, result))
    for name, report in played.items():
        save(folder / file_name(name), f"{suite}, {name}", report, None, command)


def _junit(suite: str, report: Report, command: Command) -> str:
    """One case for each scenario, which fails if any of its trials did."""
    root = Element("testsuites")
    cases = SubElement(root, "testsuite", name=suite)
    for name, trials in by_scenario(report).items():
        case = SubElement(cases, "testcase", classname=suite, name=name, time=f"{sum(t.seconds for t in trials):.3f}")
        if failed := [trial for trial in trials if not trial.passed]:
            message = f"{len(failed)} of {len(trials)} trials failed. {failed[0].failures[0]}"
            told = "\n\n".join("\n".join(explained(trial, command)) for trial in failed)
            SubElement(case, "failure", type=str(failed[0].cause), message=message).text = told
    if unplayed := report.planned - len(report.trials):
        case = SubElement(cases, "testcase", classname=suite, name="the rest of the suite")
        SubElement(case, "error", message=" ".join([f"{unplayed} trials were not played.", *report.notes]))
    counts = {"tests": len(cases), "failures": len(cases.findall("*/failure")), "errors": int(bool(unplayed))}
    cases.attrib |= {name: str(count) for name, count in counts.items()}
    return _NOT_XML.sub("\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n')
