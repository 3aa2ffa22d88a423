"""Writes reference.json from the models as transformers runs them. Needs torch and transformers, and not cragline."""

import json
from pathlib import Path

import torch
import transformers

QUESTION = "When is the ferry cancelled?"
TEXTS = [
    "The ferry to Skarvøy leaves at 07:40. It is cancelled when the wind is above 20 m/s.",
    "Dogs travel free, but bicycles cost €4.",
]
PAIRS = [
    (TEXTS[0], "Strong wind stops the ferry."),
    (TEXTS[1], "Bicycles travel free."),
    # Long enough to reach DeBERTa's logarithmic distances.
    (" ".join([TEXTS[0]] + [f"Cabin {number} sleeps {number % 4 + 1} people." for number in range(24)]), TEXTS[1]),
]


def run(kind, name, inputs):
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), kind.from_pretrained(name)
    return [model(**tokenizer(*each, return_tensors="pt")) for each in inputs]


def main():
    classifier, asked = transformers.AutoModelForSequenceClassification, [(QUESTION, text) for text in TEXTS]
    embedded = run(transformers.AutoModel, "sentence-transformers/all-MiniLM-L6-v2", [(text,) for text in TEXTS])
    vectors = [torch.nn.functional.normalize(each.last_hidden_state.mean(1))[0, :8].tolist() for each in embedded]
    scores = [each.logits.item() for each in run(classifier, "cross-encoder/ms-marco-MiniLM-L6-v2", asked)]
    (read,) = run(transformers.AutoModelForQuestionAnswering, "deepset/roberta-base-squad2", asked[:1])
    starts, ends = read.start_logits[0], read.end_logits[0]
    span = {"logit": (starts[1:].max() + ends[1:].max()).item(), "no_answer": (starts[0] + ends[0]).item()}
    chances = [
        each.logits[0].softmax(0).tolist() for each in run(classifier, "cross-encoder/nli-deberta-v3-xsmall", PAIRS)
    ]
    outputs = {"vectors": vectors, "scores": scores, "span": span, "contradicts_entails_neutral": chances}
    reference = {"question": QUESTION, "texts": TEXTS, "pairs": PAIRS, **outputs}
    Path(__file__).with_name("reference.json").write_text(json.dumps(reference, indent=1) + "\n")


if __name__ == "__main__":
    with torch.no_grad():
        main()
