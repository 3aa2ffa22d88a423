"""cragline eval"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from cragline.cli import options
from cragline.cli.agent_flags import AgentFlags, with_agent_flags
from cragline.cli.loading import load_object
from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.evals import Report
    from cragline.evals.tables import Command

_COMPARE = "Also play the agent so changed: hyde, 'compression.ratio=0.3 k=4', FILE.toml or MODULE:NAME. Repeatable."


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


@with_agent_flags
def command(
    flags: AgentFlags,
    suite: Annotated[Path, Argument(help="A YAML or Python file, a folder of them, or a data set's folder.")],
    agent: Annotated[str | None, Option(help="Your agent, or a function that makes it.", metavar="MODULE:NAME")] = None,
    compare: Annotated[list[str] | None, Option(help=_COMPARE, metavar="SPEC")] = None,
    only: Annotated[list[str] | None, _in("Trials", "Play only the scenario of this name.")] = None,
    limit: Annotated[str | None, _in("Trials", "The first so many scenarios, or a range.", metavar="N|FROM:TO")] = None,
    trials: Annotated[int, _in("Trials", "Of each scenario: 8 gives pass^8.", min=1, max=1000)] = 1,
    seed: Annotated[int, _in("Trials", "Of the first trial's faults.")] = 0,
    fault: Annotated[list[str] | None, _in("Trials", "Such as transient=0.2", metavar="KIND[@AT][=RATE]")] = None,
    allow_writes: Annotated[bool, _in("Trials", "Call the real write tools.", "--allow-writes")] = False,
    concurrency: Annotated[int, _in("Trials", "Trials at once.", min=1, max=256)] = 4,
    cap_usd: Annotated[float | None, _in("Trials", "The whole suite's dollars; by default 5.", min=0)] = None,
    cap_tokens: Annotated[int | None, _in("Trials", "The whole suite's tokens.", min=0)] = None,
    customer: Annotated[str | None, _in("Trials", "A chat model that plays the customers.", metavar="SPEC")] = None,
    customer_url: Annotated[str | None, _in("Trials", "That model's server.", metavar="URL")] = None,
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
    from cragline.cli.eval import claims, inputs, printing, variants
    from cragline.evals import datasets, running, tables
    from cragline.evals.sandbox import SuiteCap

    judge = inputs.model(eval_judge, eval_judge_url, "--eval-judge")
    if labelled := claims.file_of(suite):
        why = f"{labelled} is read as labelled claims"
        _refuse(why, agent=agent, compare=compare, out=out, baseline=baseline, min_pass=min_pass)
        return claims.measure(labelled, judge, SuiteCap(cap_tokens, cap_usd), inputs.part(limit), concurrency, as_json)
    if compare:
        _refuse("With --compare the run is a comparison", baseline=baseline, min_pass=min_pass)
    scenarios = inputs.scenarios(suite, flags, only, limit)
    before = inputs.baseline(baseline, scenarios) if baseline else None
    others = variants.variants(compare, flags.config()) if compare else []
    how = running.SuiteOptions(trials=trials, seed=seed, allow_writes=allow_writes, concurrency=concurrency, out=out)
    how |= {"cap_tokens": cap_tokens, "cap_usd": cap_usd, "judge": judge, "cutoff": cutoff}
    how["customer"] = inputs.model(customer, customer_url, "--customer")
    how["faults"] = [inputs.fault(text) for text in fault or ()]
    how["scorers"] = {spec.rpartition(":")[2]: load_object(spec, flag="--scorer") for spec in scorer or ()}
    with inputs.subject(agent, flags, suite) as base, printing.progress() as how["progress"]:
        subjects = {variants.BASE if others else "": base, **{one.name: one.over(base) for one in others}}
        played = running.reports(subjects, scenarios, **how)
    kept = {"agent": agent, "fault": fault, "allow_writes": allow_writes, "scorer": scorer, **inputs.changed(flags)}
    kept |= {"eval_judge": eval_judge, "eval_judge_url": eval_judge_url, "cutoff": cutoff != 10 and cutoff}
    kept |= {"customer": customer, "customer_url": customer_url}
    again = tables.reproducing(suite, compare=compare, **kept)
    if others:
        raise Exit(_compared(played, str(suite), again, out, as_json))
    # Nobody answers all of a data set, so there a wrong answer is a figure and not a failure.
    least = min_pass if min_pass is not None else 0 if baseline or datasets.is_data_set(suite) else 1
    failed = _reported(played[""], before, str(suite), again, out, as_json)
    raise Exit(int(failed or played[""].pass_all(trials).value < least - 1e-9))


def _refuse(why: str, **flags: object) -> None:
    if name := next((name for name, value in flags.items() if value is not None), None):
        raise UsageError(f"{why}, to which --{name.replace('_', '-')} does not apply; leave it out.")


def _reported(
    report: "Report", before: "Report | None", suite: str, again: "Command", out: Path | None, as_json: bool
) -> bool:
    """Whether it fails, whatever share of its trials passed."""
    from cragline.cli.eval import printing
    from cragline.cli.output import print_json
    from cragline.evals import outputs
    from cragline.evals.report import broken_promises

    change = report.against(before) if before and report.trials else None
    if out:
        outputs.save(out, suite, report, change, again)
    print_json(outputs.as_data(report, change, again)) if as_json else printing.report(report, change, again, out)
    if len(report.trials) < report.planned:
        return True
    return bool(change.regressions if change else broken_promises(report))


def _compared(played: "dict[str, Report]", suite: str, again: "Command", out: Path | None, as_json: bool) -> int:
    from cragline.cli.eval import printing
    from cragline.cli.output import print_json
    from cragline.evals import comparing, outputs
    from cragline.evals.report import broken_promises

    result = comparing.side_by_side(played)
    if out:
        outputs.save_comparison(out, suite, result, played, again)
    print_json(result) if as_json else printing.comparison(result, out)
    return int(any(map(broken_promises, played.values())) or result["trials"] < result["planned"])
