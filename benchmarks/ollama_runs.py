"""Asks the example handbook through a real chat model, prints the answers, and can record their traces.

    benchmarks/ollama.sh &
    python -m benchmarks.ollama_runs

It recorded tests/traces with release 0.1, and never writes over a trace. The questions are model-written.
"""

import argparse
import json
import tempfile
from pathlib import Path

from cragline import Agent, Answer, Budget, Knowledge, Trace, replay

ROOT = Path(__file__).parent.parent
MODELS = ("smollm2-135m", "smollm2-1.7b")
QUESTIONS = {
    "fact": "How many weeks of parental leave does a new parent get?",
    "table": "What is the hotel limit per night in Manchester?",
    "identifier": "What does ERR_4471 mean?",
    "yes-or-no": "Can a gift card be refunded?",
    "near-miss": "What is the hotel limit per night in Paris?",
    "unknown": "Who won the 2018 World Cup?",
}


def stock(folder: Path) -> Knowledge:
    """The handbook as rows, which unlike files leave no path of the recording machine in a trace."""
    files = sorted((ROOT / "examples" / "handbook").iterdir())
    rows = [{"_id": file.name, "text": file.read_text(encoding="utf-8")} for file in files]
    (folder / "handbook.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    knowledge = Knowledge(folder / "store")
    knowledge.ingest(folder / "handbook.jsonl")
    return knowledge


def show(model: str, question: str, answer: Answer, trace: Trace) -> None:
    usage = answer.usage
    print(f"\n{model}: {question}")
    for call in (entry for entry in trace.entries if getattr(entry, "kind", None) == "chat"):
        print(f"  {call.request['purpose']:>10}: {(call.result or {}).get('text')!r}")
    print(f"  {answer.status:>10}: {answer.text!r} {answer.reason or ''}")
    print(f"{'':>14}{usage.model_calls} calls, {usage.input_tokens}+{usage.output_tokens} tokens", flush=True)


def record(trace: Trace, path: Path) -> None:
    if path.exists():
        raise SystemExit(f"{path} exists; name another folder.")
    if trace.answer.status == "failed":
        raise SystemExit(f"{trace.answer.text} Start the server with benchmarks/ollama.sh.")
    if "file://" in trace.dumps():
        raise SystemExit(f"{path.name} would hold a path of this machine.")
    if difference := replay(trace).difference:
        raise SystemExit(f"{path.name} does not replay: {difference}")
    trace.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS, help="as Ollama names them")
    parser.add_argument("--url", default="http://127.0.0.1:11500")
    parser.add_argument("--traces", type=Path, help="a folder to record them in")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, stock(Path(folder)) as knowledge:
        for model in given.models:
            agent = Agent(knowledge, f"ollama:{model}", base_url=given.url, budget=Budget(max_seconds=600))
            for name, question in QUESTIONS.items():
                answer = agent.ask(question)
                trace = agent.trace(answer.run_id)
                show(model, question, answer, trace)
                if given.traces:
                    record(trace, given.traces / f"{model.replace(':', '-')}-{name}.jsonl")


if __name__ == "__main__":
    main()
