import json
import sys

import pytest

from cragline import Agent
from cragline.cli import main
from cragline.tools import OutcomeUnknown
from tests.bank import ADA, Bank, after, refunder


@pytest.fixture
def effects(capsys, monkeypatch, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cragline", "effects", *arguments, "--store", str(tmp_path)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def ask(store, *faults, approval=False):
    agent = Agent(model=refunder(), tools=[Bank(*faults).refund(approval=approval)], store=store)
    return agent.ask("Refund order A17", principal=ADA)


def test_an_unknown_outcome_is_listed_and_settled(effects, tmp_path):
    key = ask(tmp_path, after(OutcomeUnknown())).effects[0].key

    listed = effects("list", "--unknown")[1]
    settled = effects("settle", key, "failed", "--by", "olga")[0]

    assert listed.startswith(key)
    assert listed.endswith("unknown    default/ada  refund (amount: 20, order_id: A17)\n")
    [row] = json.loads(effects("list", "--json")[1])["effects"]
    assert (settled, row["outcome"], row["settled_by"], effects("list", "--unknown")[1]) == (0, "failed", "olga", "")
    assert effects("settle", "no-such-key", "failed")[0] == 2


def test_writes_are_stopped_and_allowed_again(effects, tmp_path):
    waiting = ask(tmp_path, approval=True).pending

    assert effects("stop", "--by", "olga")[2] == "Writes are stopped in every tenant, by olga.\n"
    assert "stopped in every tenant" in effects("allow", "--tenant", "default")[2]
    assert ask(tmp_path).reason == "writes_stopped"
    assert effects("allow")[2] == "Writes are allowed.\n"
    assert ask(tmp_path).status == "answered"
    assert effects("waiting")[1].startswith(f"{waiting.id}  run {waiting.run_id}")
