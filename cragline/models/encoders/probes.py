"""Questions, passages and claims on which a build is tuned, and others on which it is checked."""

from typing import NamedTuple


class Probe(NamedTuple):
    question: str
    passage: str
    claim: str


TUNING = (
    Probe(
        "How long does a refund take?",
        "Refunds are paid within 14 days of the day that we receive the goods. Items bought in a sale, such as the "
        "X-200 kettle ($39.99), can only be exchanged. Write to help@example.com, and quote your order number.",
        "A refund takes no more than two weeks.",
    ),
    Probe(
        "who built the bridge",
        "The bridge was finished in 1887 by Maria Keller, an engineer from Basel; it wasn't opened until 3 May 1890, "
        "after the river had flooded twice.",
        "The bridge opened in 1887.",
    ),
    Probe(
        "Does the drug cause headaches?",
        "In a randomised trial of 412 patients, the inhibitor reduced systolic pressure by 8.5 mmHg (95% CI 6.1-10.9) "
        "compared with placebo. No serious adverse events were observed.",
        "Most of the patients were women.",
    ),
    Probe(
        "Wann öffnet das Büro?",
        "Das Büro öffnet um 9 Uhr. 办公室九点开门。Офис открывается в девять.\n| ERR_4471 | v2.3.1 | 12,500 |",
        "Das Büro ist um zehn geöffnet.",
    ),
)

CHECKING = (
    Probe(
        "How many days of leave do new staff get?",
        "Staff get 25 days of paid leave a year, rising to 28 after five years. Up to five unused days carry over, and "
        "they lapse on 31 March.",
        "Unused leave never lapses.",
    ),
    Probe(
        "What does the pump weigh?",
        "Hold the reset button for ten seconds to restart the pump. If the light stays red, replace the fuse.",
        "The pump has a reset button.",
    ),
    Probe(
        "where do arctic terns breed",
        "The Arctic tern breeds along the coasts of Greenland and Iceland, and spends the northern winter near "
        "Antarctica, a round trip of about 70,000 km.",
        "Terns feed on small fish.",
    ),
)
