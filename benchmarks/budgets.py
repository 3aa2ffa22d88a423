"""Counts the runs that go over their token budget, by the provider's own count.

    python -m benchmarks.budgets                                   a loopback provider
    python -m benchmarks.budgets --ollama http://127.0.0.1:11500   SmolLM2-135M, served by benchmarks/ollama.sh

The loopback provider counts with real tokenizers and writes until the cap stops it. Each question is asked in English,
in Chinese and of a table of digits, under budgets from too small for any call to ample.
"""

import argparse
import itertools
import json
import logging
import random
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from cragline import Agent, Budget, ChatModel, Knowledge, Principal, Settings
from cragline.policies.retry import Retry
from tests.vendors import APIS, Provider, Say

TOKENIZERS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "FacebookAI/xlm-roberta-base", "bytes")
BUDGETS = (300, 650, 750, 900, 1100, 1400, 1800, 2400, 3200, 4500, 6000)
#: `silent` reports no usage, and `flaky` bills its first reply in full and drops the line before sending it.
MANNERS = ("honest", "silent", "flaky")
QUESTIONS = {
    "English": "How long does the Leeds depot keep returned ropes?",
    "Chinese": "北京仓库的退货保留多少天？",
    "digits": "What is the balance of account 4471?",
}


@dataclass(frozen=True)
class Run:
    language: str
    budget: int
    #: By the provider's count.
    tokens: int
    calls: int


def documents() -> dict[str, list[str]]:
    """Model-written, and alike enough that a search brings back more than a tight budget holds."""
    towns, numbers = ["Leeds", "York", "Derby", "Bath"], random.Random(0)
    english = (
        "The {0} depot keeps returned ropes for {1} days. Returned ropes at the {0} depot are inspected by two people. "
        "The {0} depot destroys any returned rope that has held a fall. Returned ropes are kept apart from new stock."
    )
    chinese = [
        "北京仓库的退货保留30天。退货须由两名员工检验并签字确认。若有磨损，一律销毁，不得转售。检验记录交财务部存档。",
        "北京仓库的退货在保留期间须与新货分开存放。货架上应标明到货日期、客户姓名和退货原因。钥匙由值班经理保管。",
        "北京仓库的退货保留期满后，由物流公司统一运回总部。运费由总部承担。装车前须再次清点，并拍照留存。",
    ]

    def table(first: int) -> str:
        rows = [[first + row, *(numbers.randrange(10**11, 10**12) for _ in range(3))] for row in range(6)]
        lines = ["| Account | Balance | Limit | Reference |", "| --- | --- | --- | --- |"]
        return "\n".join(lines + [f"| {' | '.join(map(str, row))} |" for row in rows])

    return {
        "English": [english.format(town, 30 + n) for n, town in enumerate(towns)],
        "Chinese": chinese,
        "digits": [f"# Account balances\n\n{table(first)}" for first in (4470, 4476, 4482)],
    }


def stock(folder: Path) -> Knowledge:
    """A store with one tenant for each language."""
    knowledge = Knowledge(folder / "store")
    for language, texts in documents().items():
        (folder / language).mkdir()
        for number, text in enumerate(texts):
            (folder / language / f"{number}.md").write_text(text, encoding="utf-8")
        knowledge.ingest(folder / language, tenant=language)
    return knowledge


def tokenizer(name: str):
    """A function from a text to as many pieces as it has tokens. `bytes` is the worst that a tokenizer can be."""
    if name == "bytes":
        characters = re.compile(r"<\|im_\w+\|>|.", re.DOTALL).findall
        return lambda text: [piece for one in characters(text) for piece in [one] + [""] * (len(one[0].encode()) - 1)]
    real = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    real.add_special_tokens(["<|im_start|>", "<|im_end|>"])

    def tokenize(text: str) -> list[str]:
        ends = [0, *(end for _, end in real.encode(text, add_special_tokens=False).offsets)]
        return [text[start:end] for start, end in itertools.pairwise(ends)]

    return tokenize


def windbag(language: str, manner: str):
    """Replies that lead on to more calls and never end: a hopeful decision, or an answer that needs repair."""
    filler = {"English": "and so on, ", "Chinese": "等等，", "digits": "9081726354 "}[language] * 400
    values = {"boolean": True, "string": QUESTIONS[language], "array": [QUESTIONS[language]]}
    turns = itertools.count()

    def reply(exchange) -> Say:
        text = f"The answer is 987654 [1]. Then {filler}"
        if exchange.schema:
            fields = exchange.schema["properties"].items()
            decision = {name: field.get("enum", [values.get(field.get("type"))])[0] for name, field in fields}
            text = f"{json.dumps(decision, ensure_ascii=False)} {filler}"
        drops = manner == "flaky" and next(turns) == 0
        return Say(text, reports_usage=manner != "silent", fault="drop" if drops else None)

    return reply


def ask(knowledge: Knowledge, model, language: str, budget: int):
    settings = Settings(budget=Budget(max_tokens=budget, max_seconds=600), retry=Retry(first_wait=0))
    asker = Principal(id="benchmark", tenant=language)
    return Agent(knowledge, model, settings=settings).ask(QUESTIONS[language], principal=asker)


def loopback_runs(knowledge: Knowledge, tokenizers=TOKENIZERS, budgets=BUDGETS) -> Iterator[Run]:
    providers = itertools.cycle(itertools.product(APIS, MANNERS))  # twelve, so each meets the eleven budgets in turn
    for tokenize, language, budget in itertools.product(map(tokenizer, tokenizers), QUESTIONS, budgets):
        api, manner = next(providers)
        with Provider(windbag(language, manner), tokenize=tokenize) as provider:
            ask(knowledge, provider.model(api), language, budget)
        yield Run(language, budget, provider.tokens, len(provider.exchanges))


def live_runs(knowledge: Knowledge, url: str) -> Iterator[Run]:
    """Through Ollama's own API and its OpenAI face. An estimate of usage would not be the server's own count."""
    faces = ChatModel("ollama:smollm2-135m", base_url=url), ChatModel("openai:smollm2-135m", base_url=f"{url}/v1")
    for model, language, budget in itertools.product(faces, QUESTIONS, BUDGETS[3:8:2]):
        usage = ask(knowledge, model, language, budget).usage
        if usage.estimated:
            raise SystemExit(f"{model.card.name} did not report its usage; try it with `cragline doctor`.")
        yield Run(language, budget, usage.input_tokens + usage.output_tokens, usage.model_calls)


def report(runs: list[Run]) -> None:
    print("| Text | Runs | Called the model | Calls | Over budget | Most of a budget used |\n" + "| --- " * 6 + "|")
    for language in QUESTIONS:
        own = [run for run in runs if run.language == language]
        called, calls = sum(run.calls > 0 for run in own), sum(run.calls for run in own)
        over, most = sum(run.tokens > run.budget for run in own), max(run.tokens / run.budget for run in own)
        print(f"| {language} | {len(own)} | {called} | {calls} | {over} | {most:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ollama", metavar="URL", help="ask SmolLM2-135M at this server")
    url = parser.parse_args().ollama
    logging.disable()  # the dropped lines are meant
    with tempfile.TemporaryDirectory() as folder, closing(stock(Path(folder))) as knowledge:
        runs = list(live_runs(knowledge, url) if url else loopback_runs(knowledge))
    report(runs)
    raise SystemExit(any(run.tokens > run.budget for run in runs))


if __name__ == "__main__":
    main()
