"""The page of one run, as Chromium shows it."""

import lxml.html
import pytest

from benchmarks.replay import of_kind
from cragline import Budget, Document
from cragline.graph.wiring import NODES, exits_of
from cragline.testing import ScriptedModel
from cragline.traces.viewer import page
from cragline.traces.viewer.diagram import diagram
from cragline.traces.viewer.markup import document

ATTACK = """</pre></title><script>document.title='ran'</script><img src=x.png onerror="document.title='ran'">"""
FEE = "The locker fee is 12 pounds a month."
KEYS = "Lost locker keys are replaced at reception."

#: The names of the nodes that a taken edge runs through, its own ends aside.
CROSSED = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const path = svg.querySelector('.taken > path'), length = path.getTotalLength();
    const points = Array.from({length: 50}, (_, n) => path.getPointAtLength(length * n / 49));
    return [...svg.querySelectorAll('.node')]
        .filter(node => points.some(point => node.querySelector('rect').isPointInFill(point)))
        .map(node => `${svg.ariaLabel} crosses ${node.textContent}`);
})"""


def test_the_page_shows_the_run_offline_and_text_stays_text(make_agent, knowledge, browser, tmp_path):
    knowledge.upsert([Document(id=f"lockers{ATTACK[:14]}", title=ATTACK, text=f"{FEE} {KEYS} {ATTACK}")])
    model = ScriptedModel({"generate": f"{FEE[:-1].replace('12', '99')} [1].", "repair": f"{FEE[:-1]} [1].", "*": "{}"})
    agent = make_agent(model, knowledge, budget=Budget(max_tokens=9000), instructions=ATTACK)
    answer = agent.ask("What is the locker fee? <b>now</b>")
    (file := tmp_path / "run.html").write_text(page(agent.trace(answer.run_id)), encoding="utf-8")
    tab, fetched, complaints = browser.new_page(), [], []
    tab.set_default_timeout(300_000)
    tab.on("request", lambda request: fetched.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))

    tab.goto(file.as_uri())

    assert (fetched, complaints) == ([file.as_uri()], [])
    assert tab.locator("script, img, h1 b").count() == 0
    assert tab.inner_text("h1") == "What is the locker fee? <b>now</b>"
    assert tab.locator(".visit h3 b").all_inner_texts() == list(answer.path)
    assert set(tab.locator(".node.visited").all_text_contents()) == {*answer.path, "finish"}
    sentence, mark = tab.locator(".claim p").first, tab.locator("mark")
    assert (sentence.inner_text(), mark.inner_text()) == (FEE, FEE)
    assert sentence.bounding_box()["x"] + sentence.bounding_box()["width"] < mark.bounding_box()["x"]
    assert ATTACK in tab.inner_text("blockquote")
    assert "99 pounds" in tab.inner_text("del")
    assert f"{9000 - answer.usage.input_tokens - answer.usage.output_tokens:,} of 9,000" in tab.inner_text(".budget")

    tab.get_by_text("chat generate").click()
    assert tab.locator("details[open] pre").first.inner_text().startswith(ATTACK)
    for width in 1280, 375:
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator(".steps li:visible").all_inner_texts() == list(answer.path)
    assert tab.evaluate("[...document.querySelectorAll('summary > *')].every(e => e.scrollWidth <= e.clientWidth)")

    edges = [(name, to) for name, (_, edge) in NODES.items() for to in exits_of(edge)]
    edges = set(edges) - {("rewrite", "escalate"), ("search_web", "escalate")}  # these pass behind the middle row
    tab.set_content(document("Every edge", [diagram([edge, (edge[1], None)]) for edge in edges]))
    assert tab.evaluate(CROSSED) == []


def test_two_sentences_from_one_passage_each_mark_their_own(make_agent):
    first, second = (
        "Every new parent gets 16 weeks of parental leave",
        "The leave can be split into three blocks at most",
    )
    agent = make_agent(ScriptedModel(f"{first} [1]. {second} [1]."))

    shown = lxml.html.fromstring(page(agent.trace(agent.ask("How does parental leave work?").run_id)))

    one, two = (mark.text for mark in shown.iter("mark"))
    assert one == "Every new parent gets 16 weeks of parental leave at full pay."
    assert two.startswith("The leave can be split")


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("crashed", "The run has not ended"),
        ("paused", "It is waiting, because the asker must first approve"),
        ("deadline", "It stopped, because it reached its time limit."),
        ("refused", "It declined, because "),
    ],
)
def test_the_page_of_a_run_without_an_answer_opens_with_why(handbook, kind, said):
    [ending] = lxml.html.fromstring(page(of_kind(handbook, kind, 0))).find_class("ending")
    assert ending.text.startswith(said)
