import random
from itertools import pairwise

import pytest

from cragline.text.sentences import sentences

WRAPPED = "Refunds are paid to the card that was used for the order by\nAcme Payments within ten days."


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Smith met Mr. J. K. Lee at 3 p.m. on Jan. 5.", " ", "It went well."],
        ["Sales rose 3.5% in the U.S.", " ", "The U.S. Army bought No. 7 (see Fig. 2)."],
        ["Upgrade to v2.3.1.", " ", "See https://example.com/a.html?x=1 for more, e.g. Windows notes."],
        ['He said "Stop."', " ", "Why?", " ", "Nobody knows!"],
        ["It grew in 2010.[8]", " ", "Then it fell."],
        ["Smith et al. found a mutation.", " ", "p53 was lost."],
        ["Dr . Smith said `` no . ''", " ", "It was 3 p.m . on Monday .", " ", "He left ."],
        ["Am 3. Oktober kamen z. B. ca. 20 Gäste bzw. Freunde.", " ", "Das war im 19. Jahrhundert."],
        ["他说：“可以。”", "", "价格是3.5元！", "", "真的吗？"],
        ["「行きます。」と彼は言った。", "", "晴れです。"],
        [WRAPPED, " ", "Ask us."],
        ["Bring:", "\n", "- a pen", "\n", "1. Your card.", " ", "Or a copy.", "\n", "2) A photo"],
        ["# Leave. Now", "\n", "| a. B | 2 |", "\r\n", "| c | 3 |", "\n\n", "no stop", "\n\n", "here"],
        ["Name: Ada", "\n", "Role: Engineer"],
        ["```", "\n", "x = a. B", "\n", "y = 2", "\n", "```"],
    ],
    ids=lambda expected: expected[0][:20],
)
def test_sentences_end_where_a_reader_would_end_them(expected):
    text = "".join(expected)
    assert [text[start:end] for start, end in sentences(text)] == expected[::2]


def test_sentences_are_in_order_trimmed_and_leave_out_only_space():
    rng = random.Random(1)
    parts = [*"a B . . ! ? 。 」 ) \" '' - 1. | # ``` Dr é [3] …".split(), " ", " ", "\n", "\r\n", "\t", "\x0c", "\xa0"]
    for _ in range(2000):
        text = "".join(rng.choices(parts, k=rng.randrange(30)))
        spans = sentences(text)
        assert all(before[1] <= after[0] for before, after in pairwise(spans))
        assert all(text[start:end] == text[start:end].strip() != "" for start, end in spans)
        assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())
