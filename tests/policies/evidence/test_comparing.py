import pytest

from cragline.core.documents import Passage
from cragline.extractive.pairs import comparison, ordered

PASSAGES = [
    Passage(id=title, doc_id=title, title=title, text=text, start=0, end=len(text))
    for title, text in {
        "Grey Tor (hill)": "Grey Tor is a hill, first mapped in 1820. It is 1.2 km high, and has 14 routes.",
        "Raven Crag": "Raven Crag is a cliff. It was mapped in 1790. It is 640 metres high. It has 95 routes.",
    }.items()
]


@pytest.mark.parametrize(
    ("question", "winner"),
    [
        ("Which is higher, Grey Tor or Raven Crag?", "Grey Tor"),
        ("Is Raven Crag or Grey Tor lower?", "Raven Crag"),
        ("Which was mapped first, Grey Tor or Raven Crag?", "Raven Crag"),
        ("Which was mapped later, Grey Tor or Raven Crag?", "Grey Tor"),
        ("Which has more routes, Grey Tor or Raven Crag?", "Raven Crag"),
        ("Which has more visitors, Grey Tor or Raven Crag?", None),
        ("Which was climbed first, Grey Tor or Raven Crag?", None),
        ("Which is further north, Grey Tor or Raven Crag?", None),
    ],
)
def test_a_choice_is_decided_only_by_a_date_or_size_that_both_sides_give(question, winner):
    asking = comparison(question, PASSAGES)
    decided = ordered(asking)

    assert (decided and asking.sides[decided[0]].name) == winner


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("Are Grey Tor and Raven Crag both hills?", "both"),
        ("Are Grey Tor and Raven Crag in the same county?", None),
        ("Who mapped Grey Tor and Raven Crag?", None),
        ("Is Grey Tor or Eagle Rock higher?", None),
    ],
)
def test_the_kind_of_a_comparison(question, kind):
    asking = comparison(question, PASSAGES)

    assert (asking and asking.kind) == kind
