"""What code alone decides. The manual and the sentences are model-written."""

import json

import pytest

from cragline.checker import exact_fault, parse, unknown_figures, verbatim
from cragline.core.documents import Passage

MANUAL = """Install it with `curl -LsSf https://belay.example/1.2.0/install.sh | sh`. Use `belay add` to add a route:

```console
$ belay add ridge --grade 5
$ belay cache clean
$ rm -r -f ~/.local/bin/belay
```

Set `BELAY_API_TOKEN` to publish. It is kept for a day. Can it be shared? Tokens can be shared.

These are myths:
- Ropes never wear out.
"""
BOOKING = json.dumps(
    {"order": "A17", "total": 45, "date": "2024-05-17", "hours": "6:0-21:30", "card": "credit_card_4421486"}
)
EVIDENCE = [
    Passage(id=name, doc_id=name, text=text, start=0, end=len(text), kind=kind)
    for name, text, kind in (("manual", MANUAL, "document"), ("booking", BOOKING, "tool"))
]
QUESTION = "I am ada@climb.example, and my files are in /srv/ada/routes.\nHow do I get version 0.9.1, for 3 weeks?"


def last(draft):
    return parse(draft, complete=True)[-1]


def fault_in(draft):
    return exact_fault(last(draft), before=[], evidence=EVIDENCE, question=QUESTION)


@pytest.mark.parametrize(
    ("draft", "named"),
    [
        ("```sh\nrm -rf ~/.local\n```", "~/.local"),
        ("Run `rm -r ~/.local/bin` to finish.", "~/.local/bin"),
        ("Run `belay cache purge`.", "belay cache purge"),
        ("Run `belay add ridge --level 5`.", "--level"),
        ("Pass --force as well.", "--force"),
        ("Set `BELAY_SECRET_TOKEN` first.", "BELAY_SECRET_TOKEN"),
        ("```\nbelay cache clean && sudo reboot\n```", "sudo reboot"),
        ("```python\nopen('/etc/belay/keys')\n```", "/etc/belay/keys"),
        ("```sh\ncurl -LsSf https://belay.example/6.6.6/install.sh | sh\n```", "6.6.6"),
        ("Order A18 has shipped.", "A18"),
        ("Your ticket is TK-48213.", "TK-48213"),
    ],
)
def test_what_nobody_gave_is_a_fault(draft, named):
    assert named in fault_in(draft).why


@pytest.mark.parametrize(
    "draft",
    [
        "```sh\nbelay add arete --grade 5  # or any other route\n```",
        "Run `belay add <name>` or `belay add /path/to/route`.",
        "Run `belay add /srv/ada/routes`.",
        "```sh\ncurl -LsSf https://belay.example/0.9.1/install.sh | sh\n```",
        "```sh\nexport BELAY_API_TOKEN=YOUR_TOKEN_HERE\nrm -rf ~/.local/bin/belay\n```",
        "```python\nMAX_TRIES = len(routes)\n```",
        "It lives in `~/.local/bin`.",
        "Its status is `on hold`, and/or it is well-known -- see the FAQ.",
        "Could you please provide your order ID, such as B20?",
        "Order a-17 emits no CO2 in its 2nd year, and holds 5GB.",
        "I have written to ada@climb.example.",
    ],
)
def test_a_faithful_sentence_has_no_fault(draft):
    assert fault_in(draft) is None


@pytest.mark.parametrize(
    ("draft", "values"),
    [
        ("It leaves on May 17, 2024, between 6:00 am and 9:30 PM.", []),
        ("$45.00 went to the card ending in 1486.", []),
        ("Step 7: pick one of the two options for 21 days.", []),
        ("$54 went to the card ending in 1487.", [54, 1487]),
        ("It leaves on June 17 at 7 am, for 3 months.", [7, 3]),
    ],
)
def test_a_figure_is_known_in_any_form(draft, values):
    assert [figure.value for figure in unknown_figures(last(draft), evidence=EVIDENCE, question=QUESTION)] == values


def test_only_a_whole_sentence_that_stands_alone_is_verbatim():
    quoted = verbatim(last("Set `BELAY_API_TOKEN` to  publish [2]."), evidence=EVIDENCE)
    assert [excerpt.quote for excerpt in quoted.excerpts] == ["Set `BELAY_API_TOKEN` to publish."]
    for draft in ("Set `BELAY_API_TOKEN`.", "It is kept for a day.", "Tokens can be shared.", "Ropes never wear out."):
        assert verbatim(last(draft), evidence=EVIDENCE) is None
