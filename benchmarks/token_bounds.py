"""Holds the bound on a prompt's tokens against real tokenizers, on seeded prompts that share parts of their text.

python -m benchmarks.token_bounds [--seeds 300]
"""

import argparse
import json
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from cragline.core.chat import ChatRequest, Message
from cragline.policies.tokens import Count, most_input_tokens

TOKENIZERS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM3-3B",
    "openai-community/gpt2",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
)
ROOT = Path(__file__).parent.parent
_PROSE_AND_CODE = [(ROOT / name).read_text(encoding="utf-8").split("\n") for name in ("README.md", "cragline/agent.py")]
_AWKWARD = (
    "北京仓库的退货保留30天。",
    "Возврат — 30 дней.",
    "ﷺ",
    "🙂👍🏽",
    "}",
    "...",
    "-",
    "\t",
    "   ",
    " " * 90,
    "\r",
    "7",
)


def counter(name):
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


def block(dice: random.Random) -> str:
    match dice.choice(("file", "file", "record", "awkward")):
        case "file":
            lines = dice.choice(_PROSE_AND_CODE)
            start = dice.randrange(len(lines))
            return "\n".join(lines[start : start + dice.randint(1, 25)])
        case "record":
            record = {f"id_{dice.getrandbits(24):x}": dice.random() for _ in range(dice.randint(1, 20))}
            return json.dumps(record, indent=dice.choice((None, 2)))
    return "\n".join("".join(dice.choices(_AWKWARD, k=dice.randint(0, 4))) for _ in range(dice.randint(1, 40)))


def prompts(dice: random.Random) -> Iterator[ChatRequest]:
    """Five from the same few blocks, which come back in other orders and roles, repeated, and with lines shuffled."""
    blocks = [block(dice) for _ in range(4)]
    for _ in range(5):
        messages = []
        for role in ("system", *dice.choices(("user", "assistant", "tool"), k=dice.randint(1, 3))):
            lines = dice.choice(("\n", "\n\n", "\n</source>\n<source>\n")).join(dice.sample(blocks, 2)).split("\n")
            if dice.random() < 0.2:
                dice.shuffle(lines)
            call = "call_1" if role == "tool" else None
            messages.append(Message(role=role, content="\n".join(lines), tool_call_id=call))
        yield ChatRequest(purpose="act", messages=tuple(messages), max_output_tokens=1)


def rendered(request: ChatRequest, *, trims: bool) -> str:
    turns = [(message.role, message.content.strip() if trims else message.content) for message in request.messages]
    return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns) + "<|im_start|>assistant\n"


def bounds(count, seeds: int) -> Iterator[dict[str, int]]:
    """For each prompt, its true count and each kind of bound."""
    for seed in range(seeds):
        earlier = []
        for request in prompts(random.Random(seed)):
            true = count(rendered(request, trims=seed % 2 == 0))
            yield {
                "true": true,
                "bytes": most_input_tokens(request),
                "counts": most_input_tokens(request, earlier),
                "tokenizer": most_input_tokens(request, (), count),
                "both": most_input_tokens(request, earlier, count),
            }
            earlier.append(Count.of(request, true))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=300)
    seeds, kinds = parser.parse_args().seeds, ("bytes", "counts", "tokenizer", "both")
    print(f"| Tokenizer | Prompts | Over a bound | Median bound ÷ true count: {' | '.join(kinds)} |\n|{' --- |' * 7}")
    for name in TOKENIZERS:
        rows = list(bounds(counter(name), seeds))
        over = sum(row["true"] > min(row.values()) for row in rows)
        ratios = [f"{statistics.median(row[kind] / row['true'] for row in rows):.2f}" for kind in kinds]
        print(f"| {name} | {len(rows)} | {over} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
