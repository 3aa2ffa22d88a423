"""cragline eval"""

import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from cragline.cli import options
from cragline.cli.agent_flags import AgentFlags, with_agent_flags
from cragline.cli.loading import load_object
from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.evals import Report, Scenario
    from cragline.evals.report import Comparison
    from cragline.evals.sandbox import Cap
    from cragline.evals.tables import Command
    from cragline.models.chat import ChatModel
    from cragline.testing import Fault

#: In the terminal. The files have them all.
SHOWN_FAILURES = 10

_ASKER = ("tenant", "roles", "user", "where")


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


@with_agent_flags
def command(
    flags: AgentFlags,
    suite: Annotated[Path, Argument(help="A YAML or Python file, a folder of them, or a data set's folder.")],
    agent: Annotated[str | None, Option(help="Your agent, or a function that makes it.", metavar="MODULE:NAME")] = None,
    only: Annotated[list[str] | None, _in("Trials", "Play only the scenario of this name.")] = None,
    limit: Annotated[int | None, _in("Trials", "Play only the first so many scenarios.", min=1)] = None,
    trials: Annotated[int, _in("Trials", "Of each scenario: 8 gives pass^8.", min=1, max=1000)] = 1,
    seed: Annotated[int, _in("Trials", "Of the first trial's faults.")] = 0,
    fault: Annotated[list[str] | None, _in("Trials", "Such as transient=0.2", metavar="KIND[@AT][=RATE]")] = None,
    allow_writes: Annotated[bool, _in("Trials", "Call the real write tools.", "--allow-writes")] = False,
    concurrency: Annotated[int, _in("Trials", "Trials at once.", min=1, max=256)] = 4,
    cap_usd: Annotated[float | None, _in("Trials", "The whole suite's dollars; by default 5.", min=0)] = None,
    cap_tokens: Annotated[int | None, _in("Trials", "The whole suite's tokens.", min=0)] = None,
    scorer: Annotated[list[str] | None, _in("Scores", "A score of your own.", metavar="MODULE:NAME")] = None,
    eval_judge: Annotated[str | None, _in("Scores", "A chat model that rules on support.", metavar="SPEC")] = None,
    eval_judge_url: Annotated[str | None, _in("Scores", "That model's server.", metavar="URL")] = None,
    cutoff: Annotated[int, _in("Scores", "The k of recall@k and the like.", min=1)] = 10,
    out: Annotated[Path | None, _in("Results", "A folder for JSON, JUnit XML, HTML and traces.", "--out", "-o")] = None,
    baseline: Annotated[Path | None, _in("Results", "An earlier report. Exit 1 only on a real regression.")] = None,
    min_pass: Annotated[float | None, _in("Results", "Exit 1 only if pass^k is under this.", min=0, max=1)] = None,
    as_json: options.Json = False,
) -> None:
    """Play scenarios against an agent, and report how reliably it passes. Exits 1 when one fails."""
    from cragline.cli.output import print_json
    from cragline.evals import Report, datasets, evaluate, outputs
    from cragline.evals.sandbox import Cap

    judge, is_data_set = _judge(eval_judge, eval_judge_url), (suite / datasets.QUERIES).is_file()
    claims = suite / datasets.CLAIMS if suite.is_dir() and not is_data_set else suite
    if claims.suffix == ".jsonl" and claims.is_file():
        if agent or out or baseline or min_pass is not None:
            raise UsageError(
                f"{claims} is read as labelled claims, to which --agent, --out, --baseline and --min-pass do not "
                "apply; leave them out, or name a suite or a data set's folder."
            )
        return _agreement(claims, judge, Cap(cap_tokens, cap_usd), limit, concurrency, as_json)
    before, scenarios = Report.load(baseline) if baseline else None, _scenarios(suite, flags, only)[:limit]
    if before and before.by_scenario().keys().isdisjoint(scenario.name for scenario in scenarios):
        raise UsageError(f"{baseline} has none of these scenarios; name a report of the same suite.")
    with _agent(agent, flags, suite) as subject, _progress() as progress:
        report = evaluate(
            subject,
            scenarios,
            trials=trials,
            seed=seed,
            faults=[_fault(text) for text in fault or ()],
            allow_writes=allow_writes,
            concurrency=concurrency,
            cap_tokens=cap_tokens,
            cap_usd=cap_usd,
            judge=judge,
            scorers={spec.rpartition(":")[2]: load_object(spec, flag="--scorer") for spec in scorer or ()},
            cutoff=cutoff,
            out=out,
            progress=progress,
        )
    kept = {"agent": agent, "fault": fault, "allow_writes": allow_writes, "scorer": scorer, **_changed(flags)}
    kept |= {"eval_judge": eval_judge, "eval_judge_url": eval_judge_url, "cutoff": cutoff != 10 and cutoff}
    again, comparison = reproducing(suite, **kept), report.against(before) if before and report.trials else None
    if out:
        outputs.save(out, str(suite), report, comparison, again)
    print_json(outputs.as_data(report, comparison, again)) if as_json else _show(report, comparison, again, out)
    # Nobody answers all of a data set, so there a wrong answer is a figure and not a failure.
    least = min_pass if min_pass is not None else 0 if baseline or is_data_set else 1
    falls_short = len(report.trials) < report.planned or report.pass_all(trials).value < least - 1e-9
    breaks_promise = not baseline and any(trial.duplicates or trial.overruns for trial in report.trials)
    raise Exit(int(falls_short or breaks_promise or bool(comparison and comparison.regressions)))


def reproducing(suite: Path, **flags: Any) -> "Command":
    """Credentials are masked, since the command goes into reports."""
    from cragline.runtime.credentials import mask

    words = ["cragline", "eval", str(suite)]
    for name, given in flags.items():
        for value in given if isinstance(given, list) else [] if given is None or given is False else [given]:
            shown = mask(re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", str(value)))
            words += [f"--{name.replace('_', '-')}", *[shown] * (value is not True)]
    return lambda trial: shlex.join([*words, "--only", trial.scenario, "--seed", str(trial.seed)])


def _changed(flags: AgentFlags) -> dict[str, Any]:
    return {name: value for name, value in asdict(flags).items() if value != getattr(AgentFlags, name)}


def _scenarios(suite: Path, flags: AgentFlags, only: list[str] | None) -> "list[Scenario]":
    """The flags name the asker of the scenarios that name none."""
    from cragline.evals.loading import load

    scenarios, asker = load(suite), {"principal": flags.principal, "where": flags.filter}
    if missing := set(only or ()) - {scenario.name for scenario in scenarios}:
        raise UsageError(f"{suite} has no scenario called {missing.pop()!r}; check --only.")
    return [
        one.replace(**{key: value for key, value in asker.items() if key not in one.model_fields_set})
        for one in scenarios
        if not only or one.name in only
    ]


@contextmanager
def _agent(spec: str | None, flags: AgentFlags, suite: Path) -> Iterator[Any]:
    from tempfile import TemporaryDirectory

    from cragline.evals.datasets import corpus

    if spec:
        if stray := [name.replace("_", "-") for name in _changed(flags) if name not in _ASKER]:
            raise UsageError(f"--{stray[0]} describes an agent, and so does --agent; set it in your own code.")
        yield load_object(spec, flag="--agent")
        return
    with ExitStack() as stack:
        if not flags.docs and flags.store == options.DEFAULT_STORE and corpus(suite):
            flags = replace(flags, docs=corpus(suite), store=stack.enter_context(TemporaryDirectory()))
        agent = flags.agent()
        assert agent.knowledge
        with agent.knowledge:
            yield agent


def _fault(text: str) -> "Fault":
    from typing import get_args

    from cragline.testing.faults import Fault, Kind

    named, _, rate = text.partition("=")
    kind, _, at = named.partition("@")
    try:
        return Fault.model_validate({"kind": kind, "at": at or None, "rate": rate or 1})
    except ValueError as error:
        mend = f"write KIND=RATE, with a rate from 0 to 1 and one of {', '.join(get_args(Kind))}"
        raise UsageError(f"--fault cannot be {text}; {mend}.") from error


def _judge(spec: str | None, url: str | None) -> "ChatModel | None":
    from cragline.models.chat import ChatModel

    if url and not spec:
        raise UsageError("--eval-judge-url is a chat model's server; name the model with --eval-judge.")
    return ChatModel(spec, base_url=url) if spec else None


def _agreement(
    claims: Path, judge: "ChatModel | None", cap: "Cap", limit: int | None, concurrency: int, as_json: bool
) -> None:
    from cragline.cli.output import err, out, print_json
    from cragline.evals import judging
    from cragline.models.local import Models

    supports = judging.by_judge(judge, cap) if judge else judging.by_checker(Models().checker)
    figures = judging.agreement(claims, supports, limit=limit, concurrency=concurrency)
    lines = [f"{name:<20}{'-' if value is None else round(value, 3)}" for name, value in figures.items()]
    print_json(figures) if as_json else out.print("\n".join(lines))
    if cap.reached:
        err.print(f"The judge stopped at the cap of {cap.reached}.")
        raise Exit(1)


@contextmanager
def _progress() -> Iterator[Any]:
    from rich.progress import Progress

    from cragline.cli.output import err

    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("Trials", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _show(report: "Report", comparison: "Comparison | None", again: "Command", folder: Path | None) -> None:
    from cragline.cli.output import out, plain
    from cragline.evals import tables

    summary, failures, lines = report.summary(), list(tables.first_failures(report)), []
    for title, trial in failures[:SHOWN_FAILURES]:
        lines += [f"FAILED {title}", *(f"  {line}" for line in tables.explained(trial, again)), ""]
    if more := failures[SHOWN_FAILURES:]:
        lines += [f"{tables.counted(len(more), 'more scenario')} failed; --out or --json gives them all.", ""]
    for title, headings, rows in tables.tables(summary):
        widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
        lines += [title, *("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in (headings, *rows)), ""]
    lines += [*report.notes, tables.headline(summary), *(tables.compared(comparison) if comparison else ())]
    out.print(plain("\n".join(lines + [f"The report is {folder}/report.html"] * bool(folder))))
