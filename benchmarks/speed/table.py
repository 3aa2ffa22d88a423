"""Results as Markdown. A row is what was measured, cragline's figure, the peer's, and how they compare."""

import numpy as np

_HEAD = ("", "cragline", "Peer", "cragline's lead"), ("---",) * 4


def table(results):
    lines = [*_HEAD, *(row for rows in _GROUPS if rows.__name__ in results for row in rows(results[rows.__name__]))]
    return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", results.get("encoders", "")])


def _number(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def _spread(values, unit="ms"):
    median, low, high = map(_number, np.percentile(values, [50, 5, 95]))
    return f"{median} {unit} ({low} to {high})"


def _times(what, ours, peer, theirs, unit="ms"):
    return what, _spread(ours, unit), f"{peer}: {_spread(theirs, unit)}", f"{np.median(theirs) / np.median(ours):.1f}×"


def _rate(side):
    return f"{_number(side['rate'])} ({_number(min(side['rates']))} to {_number(max(side['rates']))})"


def _tail(figures):
    return f"{_number(figures['p50_ms'])} ms (p95 {_number(figures['p95_ms'])})"


def answer(found):
    ours = found["cragline"]
    yield _times("A whole answer, no chat model", ours["ms"], "Haystack", found["haystack"]["ms"])
    yield _times("The same", ours["ms"], "Haystack with roberta-base", found["haystack base"]["ms"])
    yield _times("The same", ours["ms"], "Haystack in int8", found["haystack int8"]["ms"])
    if given := [n for n, text in enumerate(ours["results"]) if text]:  # a refusal may skip the reader
        mine, theirs = (np.take(found[name]["ms"], given) for name in ("cragline", "haystack"))
        yield _times(f"Only the {len(given)} that cragline answered", mine, "Haystack", theirs)
    marks = {name: f"{side['right']} right, {side['wrong']} wrong" for name, side in found.items()}
    theirs = (
        f"Haystack: {marks['haystack']}; with roberta-base: {marks['haystack base']}; in int8: {marks['haystack int8']}"
    )
    yield f"Answers given to those {len(ours['ms'])} questions", marks["cragline"], theirs, ""


def ingestion(found):
    peers = {
        "fastembed stock": "fastembed, its defaults",
        "fastembed": "fastembed, tuned",
        "fastembed 128": "fastembed, its defaults, cut at 128 tokens",
        "haystack": "Haystack",
    }
    ours, what = found["cragline"], f"Ingestion of {found['chunks']:,} chunks, chunks a second"
    for name, peer in peers.items():
        yield what, _rate(ours), f"{peer}: {_rate(found[name])}", f"{ours['rate'] / found[name]['rate']:.1f}×"
        what = "The same"


def search(found):
    for size, ours in found["cragline"].items():
        chunks = f"{int(size):,} chunks"
        for role, theirs in found["recipe"].get(size, {}).items():
            lead = f"{np.median(theirs['ms']) / ours['search'][role]['p50_ms']:.0f}×"
            what = f"Hybrid search, {chunks}, {role} readable"
            yield what, _tail(ours["search"][role]), f"recipe: {_spread(theirs['ms'])}", lead
        if size not in found["recipe"]:
            slowest = max(ours["search"].values(), key=lambda figures: figures["p95_ms"])
            recall = min(figures["recall@10"] for figures in ours["search"].values())
            yield f"Hybrid search, {chunks}, slowest filter", f"{_tail(slowest)}; recall@10 ≥ {recall:.3f}", "", ""
        if "memory_mb" in ours:
            yield f"Search with reranking, {chunks}", _tail(ours["reranked"]), "", ""
            yield f"Memory of a serving worker, {chunks}", f"{ours['memory_mb']:,} MB", "", ""


def check(found):
    theirs = found["pytorch"]
    yield _times("Checking one sentence", found["whole"]["ms"], "PyTorch", theirs["ms"])
    yield _times("The model alone, on the same tokens", found["model"]["ms"], "PyTorch", theirs["ms"])
    yield (
        f"Right verdicts on those {len(theirs['ms'])}",
        str(found["whole"]["right"]),
        f"PyTorch: {theirs['right']}",
        "",
    )
    quotes = found["quote"]
    yield "Checking a verbatim quote", f"{_spread(quotes['ms'])}; {sum(quotes['results'])} supported", "", ""


def chat(found):
    for name, sides in found.items():
        ours, theirs = ([one for one in side["results"] if one["answered"]] for side in sides.values())
        single, asked = sum(len(one["calls"]) == 1 for one in ours), len(sides["recipe"]["results"])
        calls = f"recipe: {np.mean([len(one['calls']) for one in theirs]):.0f} for each of {len(theirs)} answered"
        yield f"Chat calls, {asked} questions of {name}", f"1 for {single} of {len(ours)} answered", calls, ""
        tokens = [[sum(size for _, size in one["calls"]) for one in side] for side in (ours, theirs)]
        what, *figures, _ = _times("Their prompts", tokens[0], "recipe", tokens[1], "tokens")
        yield what, *figures, f"{np.mean(tokens[0]) / np.mean(tokens[1]):.0%} of its tokens"
    waits = [one["wait_ms"] for one in found["clapnq"]["cragline"]["results"] if one["wait_ms"]]
    yield "First checked sentence, after it is written", _spread(waits), "", ""


def start(found):
    yield "`cragline --help`", _spread(found["help"], "s"), "", ""
    yield _times("A cold `ask`", found["ask"], "Haystack", found["haystack"], "s")


def memory(found):
    for run in found.values():
        yield (
            f"Memory of ingesting {run['chunks']:,} chunks",
            f"{run['mb']} MB; index builder {run['builder_mb']} MB",
            "",
            "",
        )


def kernels(found):
    for setting, side in found.items():
        yield "Haystack's answer, by kernels and batch", "", f"{setting}: {_spread(side['ms'])}", ""


_GROUPS = answer, ingestion, search, check, chat, start, memory, kernels
