import pytest

from cragline import UsageError


@pytest.mark.parametrize("history", ["Hello", {"role": "user", "content": "Hello"}])
def test_history_that_is_no_list_is_refused(make_agent, history):
    with pytest.raises(UsageError, match="list of messages"):
        make_agent().ask("And in Edinburgh?", history=history)
