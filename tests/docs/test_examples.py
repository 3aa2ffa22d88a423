import pytest

from tests.docs import not_run
from tests.docs.pages import PAGES, blocks, commands, shows


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_can_be_followed_as_it_is_written(page, reader):
    for block in blocks(page):
        try:
            reader.follow(block)
        except Exception as error:
            error.add_note(f"In the block at {block.place}")
            raise


def test_nothing_is_excused_that_the_manual_no_longer_shows():
    every = [block for page in PAGES for block in blocks(page)]
    lines = [command.line for block in every if block.language in ("sh", "console") for command in commands(block)]

    assert not_run.COMMANDS.keys() - set(map(not_run.excuse, lines)) == set()
    assert [start for start in not_run.BLOCKS if not any(one.text.lstrip().startswith(start) for one in every)] == []


@pytest.mark.parametrize(
    ("printed", "matches"),
    [
        ("16 weeks [1].\n\nanswered · 12.3 s · run 5f1c0a9b\n", True),
        ("15 weeks [1].\n\nanswered · 0.4 s · run 5f1c0a9b\n", False),
        ("16 weeks [1].\n\nanswered · 0.4 s · run 5f1c0a9b\nTraceback", False),
    ],
)
def test_shown_output_is_held_to_all_but_its_times_and_ids(printed, matches):
    assert shows("16 weeks …\nanswered · 0.4 s · run 12c42f\n", printed) is matches
