import pytest

from cragline import UsageError


@pytest.mark.parametrize("history", ["Hello", {"role": "user", "content": "Hello"}])
def test_history_that_is_no_list_is_refused(make_agent, history):
    with pytest.raises(UsageError, match="list of messages"):
        make_agent().ask("And in Edinburgh?", history=history)


@pytest.mark.parametrize("asking", [{"where": {"source": ["\0"]}}, {"principal": {"id": "u", "roles": ["\0"]}}])
def test_what_a_database_cannot_keep_is_refused_before_it_is_stored(make_agent, asking):
    with pytest.raises(UsageError, match="holds a NUL"):
        make_agent().ask("When are laptops replaced?", **asking)
