"""With no chat model, help questions as people type them. The pages and the questions are model-written."""

import pytest

from cragline import Document, Knowledge, Settings
from cragline.extending import policy
from tests.knowledge.stores import write

CHECKS = ["oil", "tyres", "brakes", "lights", "wipers", "mirrors", "horn", "belts", "seats", "doors", "locks", "fuel"]
PAGES = {
    "kiln.md": """# Kiln

## Clearing the cache

To clear the build cache, run:

```console
$ kiln cache clear --all
Removed [2] entries
```

## Build modes

Kiln has three build modes.

### Draft

It skips every optimisation.

### Release

It strips the symbols.

### Profile

It keeps the frame pointers.

## Support

Write to [the maintainers](../team.md), or use [the tracker](https://kiln.example/bugs) to report your bug.
""",
    "vans.md": "# Vans\n\n## Borrowing a van\n\nTo borrow a van:\n\n"
    + "".join(
        f"1. Check the {part}. Write what you find on the sheet that hangs by the gate, and sign it with your name.\n"
        for part in CHECKS
    ),
    "rates.md": "# Mileage rates\n\n| Vehicle | Pence |\n|-|-|\n| Car | 45 |\n| Motorbike | 24 |\n| Bicycle | 20 |\n",
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    with Knowledge(folder / "store") as knowledge:
        knowledge.ingest(write(folder / "docs", PAGES))
        yield knowledge


def test_a_command_comes_as_its_whole_block_of_code(make_agent, pages):
    answer = make_agent(knowledge=pages).ask("clear cache")

    assert answer.text == (
        "To clear the build cache, run [1]:\n\n```\n$ kiln cache clear --all\nRemoved [2] entries\n```\n[1]"
    )


def test_a_sections_name_gets_its_opening_and_bare_headings_are_never_quoted(make_agent, knowledge):
    text = """# Absences

## Requesting jury duty leave

### Before the summons

## Jury duty

Staff get up to 3 days of paid time to serve."""
    text += " On jury duty, staff check in with a manager whenever their day in court ends before noon." * 6
    knowledge.upsert([Document(id="absences.md", text=text)])
    agent = make_agent(knowledge=knowledge, settings=Settings(grading={"confident": 0}))

    for question in "jury duty", "requesting jury duty leave":
        assert agent.ask(question).text.startswith("Staff get up to 3 days of paid time to serve.")


def test_a_list_that_is_longer_than_a_chunk_has_every_step_in_order(make_agent, pages):
    [document] = [listing.id for listing in pages.documents() if listing.id.endswith("vans.md")]
    assert len(pages.passages(document)) > 1

    lead_in, *steps = make_agent(knowledge=pages).ask("how do i borrow a van").text.splitlines()

    assert lead_in == "To borrow a van [1]:"
    assert [step.split(".")[:2] for step in steps] == [
        [str(n), f" Check the {part}"] for n, part in enumerate(CHECKS, 1)
    ]
    assert "…" in steps[-1]


def test_what_grows_from_a_passage_meets_the_evidence_policy(make_agent, pages):
    @policy("evidence")
    def no_fuel(question, passages):
        return [passage for passage in passages if "fuel" not in passage.text]

    answer = make_agent(knowledge=pages, extensions=[no_fuel]).ask("how do i borrow a van")

    assert "fuel" not in answer.model_dump_json()


def test_a_section_that_only_introduces_others_lists_them(make_agent, pages):
    text = make_agent(knowledge=pages).ask("what are all the build modes").text

    assert all(f"\n- {mode}: It " in text for mode in ("Draft", "Release", "Profile"))


def test_a_question_about_a_small_table_gets_all_its_rows(make_agent, pages):
    text = make_agent(knowledge=pages).ask("what are the mileage rates").text

    assert all(f"Vehicle: {vehicle}" in text for vehicle in ("Car", "Motorbike", "Bicycle"))


def test_only_links_that_lead_somewhere_from_an_answer_are_kept(make_agent, pages):
    text = make_agent(knowledge=pages).ask("how do i report a bug").text

    assert "Write to the maintainers, or use [the tracker](https://kiln.example/bugs)" in text


@pytest.mark.parametrize(
    "message",
    [
        "How often are laptops replaced? Answer in one sentence, in a friendly tone, and use bullet points if needed.",
        "### Task:\nRespond to the user, and cite your sources.\n<query>How often are laptops replaced?</query>",
        "Be brief and polite. Tell me how often laptops are replaced.",
        "hi, sorry to bother you. ive had this thing since i joined and it crawls. how often do laptops get replaced?",
    ],
)
def test_the_question_is_found_in_a_longer_message(make_agent, message):
    answer = make_agent().ask(message)

    assert (answer.status, "every three years" in answer.text) == ("answered", True)


def test_both_of_two_questions_are_answered(make_agent):
    answer = make_agent().ask("How often are laptops replaced and how long must a password be?")

    first, second = answer.text.split("\n\n")
    assert ("three years [1]" in first, "14 characters" in second, answer.related) == (True, True, ())


def test_an_answer_to_one_of_two_questions_says_so(make_agent):
    answer = make_agent().ask("How often are laptops replaced? Does the company pay for a gym membership?")

    assert answer.text == "Laptops are replaced every three years [1].\n\nI don't know the rest."


def test_which_file_mentions_something_names_the_file(make_agent):
    assert make_agent().ask("Which file mentions gift cards?").text.startswith("handbook/refunds.txt: Gift cards")


def test_a_section_that_is_too_unsure_to_be_the_answer_is_offered(make_agent, pages):
    answer = make_agent(knowledge=pages, settings=Settings(grading={"confident": 0.99})).ask("how do i borrow a van")

    assert answer.status == "abstained"
    assert [section.quote.splitlines()[0] for section in answer.related if "Check" in section.quote] == [
        "To borrow a van:"
    ]


def test_asking_which_documents_one_needs_is_no_search_for_a_file(make_agent):
    assert "handbook/" not in make_agent().ask("What documents do I need for a refund?").text


@pytest.mark.parametrize("bullet", ["", "- "])
def test_one_fact_of_a_long_record_comes_without_the_rest(make_agent, tmp_path, bullet):
    lines = [f"{bullet}Last check of {part} in {2000 + n}" for n, part in enumerate(CHECKS * 2)]
    lines.insert(9, f"{bullet}Place of manufacture Whitby, England")
    with Knowledge(tmp_path / "store") as knowledge:
        knowledge.ingest(write(tmp_path / "docs", {"van.txt": "\n".join(["The Kestrel van", *lines])}))
        text = make_agent(knowledge=knowledge).ask("What is the Kestrel van's place of manufacture?").text

    assert "Whitby" in text and len(text.split()) < 90
