"""What is shown of a draft, given the verdict on each of its sentences."""

import random

import pytest

from cragline import Passage
from cragline.checker import Verdict, parse
from cragline.policies.citing import Cited
from cragline.policies.editing import Editing, Editor, Judged, repaired, settled, states_something
from cragline.text.excerpts import excerpts

TEXT = "Ropes are tested yearly. It takes a day.\n\nHelmets last a decade."
SOURCES = [one for name in "ab" for one in excerpts(Passage(id=name, doc_id=name, text=TEXT, start=0, end=len(TEXT)))]


def judged(sentence, label=None, source=SOURCES[0]):
    """Unless told, a sentence with "wrong" in it is unsupported and one with "maybe" is doubtful."""
    text = sentence.text.lower()
    label = label or ("unsupported" if "wrong" in text else "doubtful" if "maybe" in text else "supported")
    verdict = Verdict(label=label, support=0.5, excerpts=(source,) if sentence.kind == "claim" else ())
    return Judged(sentence=sentence, verdict=verdict, kind="fact" if verdict.excerpts else "neither", by="local")


def shown(text, repair=None):
    draft = [judged(sentence) for sentence in parse(text, complete=True)]
    if repair:
        draft = [
            one if isinstance(one, Judged) else judged(one) for one in repaired(draft, parse(repair, complete=True))
        ]
    return Cited(Editor(Editing()).edit(draft)).text.replace(" [1]", "")


@pytest.mark.parametrize(
    ("draft", "left"),
    [
        ("1. Tie in.\n2. Go wrong.\n3. Climb.\n4. Lower off.", "1. Tie in.\n2. Climb.\n3. Lower off."),
        ("Steps:\n\n1. Go wrong.\n2. Climb.\n\nNext:\n1. Rest.", "Steps:\n\n1. Climb.\n\nNext:\n1. Rest."),
        ("1. Tie in.\n2. Go wrong. Chalk up.\n3. Climb.", "1. Tie in.\n2. Chalk up.\n3. Climb."),
        ("Ropes last.\n\nHere are the details:\n- Wrong.\n- Wrong too.\n\nThanks!", "Ropes last.\n\nThanks!"),
        ("## Ropes\nWrong.\n\n## Helmets\nHelmets last.", "## Helmets\nHelmets last."),
        ("# Gear\n## Ropes\nWrong.\n## Helmets\nHelmets last.", "# Gear\n## Helmets\nHelmets last."),
        ("Ropes last.\n\n---\n\n**Helmets**\nWrong.", "Ropes last."),
        ("Ropes last.\n\n**Total: all of them**", "Ropes last.\n\n**Total: all of them**"),
        ("- Ropes:\n  - Wrong.\n- Helmets:\n  - Light.", "- Helmets:\n  - Light."),
        ("Ropes last.\n\nWrong. Helmets last.", "Ropes last.\n\nHelmets last."),
        ("Ropes last.\n\n| Gear | Life |\n|---|---|\n| Rope | wrong |", "Ropes last."),
        ("| Gear |\n|---|\n| wrong |\n| Rope |", "| Gear |\n|---|\n| Rope |"),
        ("| Gear |\n|---|\n| maybe |\n| Rope |", "| Gear |\n|---|\n| Rope |"),
        ("Helmets last. Ropes go wrong. They are tested.", "Helmets last."),
        ("Ropes last. They go wrong. They are tested.", "Ropes last. They are tested."),
        ("Ropes last. They are tested.", "Ropes last. They are tested."),
    ],
)
def test_the_text_closes_up_around_what_is_dropped(draft, left):
    assert shown(draft) == left


def test_each_mended_step_goes_back_to_its_own_place():
    draft = "1. Tie the wrong knot.\n2. Climb.\n3. Clip the wrong anchor."

    mended = shown(draft, repair="- Clip the top anchor.\n- Climb.\n- Tie the right knot.")

    assert mended == "1. Tie the right knot.\n2. Climb.\n3. Clip the top anchor."


LEADS = [" ", " ", "\n", "\n\n", "\n- ", "\n1. ", "\n2. ", "\n  - ", "\n\n## ", ""]
PIECES = [
    *("Ropes last [1].", "Helmets last.", "It is tested [2][1].", "They last.", "Yes.", "Thanks!", "I don't know."),
    *("Here are the steps:", "The rope has 3 parts:", "**Gear**", "Which rope?", "绳子很长。", "Use items[1] here."),
    *("\n---\n", "\n| Gear | Life |\n|---|---|", "\n| Rope | 5 |", "\n```python\nx = items[1]\n```\n"),
]


def written(dice):
    return "".join(dice.choice(LEADS) + dice.choice(PIECES) for _ in range(dice.randint(1, 8)))


def judged_at_random(dice, sentence):
    labels = ["supported"] * 4 + ["unsupported"] + ["doubtful"] * (sentence.kind == "claim")
    return judged(sentence, dice.choice(labels), dice.choice(SOURCES))


def test_what_is_released_is_always_the_start_of_the_answer():
    editing, releases = Editing(), 0
    for seed in range(600):
        dice = random.Random(seed)
        draft, released = [judged_at_random(dice, one) for one in parse(written(dice), complete=True)], ""
        for count in range(len(draft) + 1):
            more = Cited(settled(draft[:count], editing)).text
            assert more.startswith(released), seed
            released = more
        if any(one.failed for one in draft):
            mended = repaired(draft, parse(written(dice), complete=True))
            draft = [one if isinstance(one, Judged) else judged_at_random(dice, one) for one in mended]
        if released:
            releases += 1
            statements = Editor(editing).edit(draft)
            assert states_something(statements), seed
            assert Cited(statements).text.startswith(released), seed
    assert releases > 100
