"""Runs go on when PostgreSQL drops its connections."""

import itertools
import math
import threading

import pytest
from sqlalchemy import func, select

from cragline import Agent, Refused, Settings
from cragline.agent import Internals
from cragline.core.budget import Cap
from cragline.core.errors import StoreError
from cragline.storage import database as databases
from cragline.storage.database import Database
from cragline.storage.tables.limits import spending
from tests.bank import Bank, in_turn, outcomes, refunds
from tests.postgres import free_port, throwaway


def refunder(store, bank):
    tools, settings = [bank.refund(approval=False)], Settings(daily=Cap(tokens=10**9))
    return Agent(None, in_turn(refunds(), ""), tools=tools, settings=settings, store=store)


@pytest.mark.parametrize("commits", [False, True], ids=["before its commit", "after its commit"])
def test_whichever_transaction_is_broken_off_the_turn_ends_as_it_would_have(postgres, monkeypatch, commits):
    bank = Bank()
    agent = refunder(postgres, bank)
    dialect = Internals(agent).world.database.engine.dialect
    answers = [agent.ask("Refund order A17")]

    def commit(connection):
        if next(countdown) == 0:
            if commits:
                connection.commit()
            connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")
        connection.commit()

    monkeypatch.setattr(dialect, "do_commit", commit)
    for spared in itertools.count():
        countdown = itertools.count(spared, -1)
        answers.append(agent.ask("Refund order A17", thread_id=f"t{spared}"))
        if next(countdown) >= 0:
            break

    countdown = itertools.count(1)
    assert len(bank.paid) == len(answers) > 10
    assert {(one.text, one.usage.model_calls, *outcomes(one)) for one in answers} == {(answers[0].text, 2, "succeeded")}
    with Internals(agent).world.database.read() as connection:
        counted = sum(connection.scalars(select(spending.c.tokens)))
    assert counted == sum(one.usage.input_tokens + one.usage.output_tokens for one in answers)


@pytest.mark.usefixtures("postgres_server")
def test_a_run_waits_for_a_restart_and_a_longer_outage_is_a_refusal(monkeypatch):
    with throwaway() as server:
        restarting = threading.Timer(0.3, server.start)
        bank = Bank(lambda: (server.crash(), restarting.start()))
        agent = refunder(server.url, bank)

        assert (outcomes(agent.ask("Refund order A17")), len(bank.paid)) == (["succeeded"], 1)

        restarting.join()
        monkeypatch.setattr(databases, "OUTAGE_SECONDS", 0.1)
        server.crash()
        assert not Internals(agent).world.database.is_up()
        with pytest.raises(Refused) as raised:
            agent.ask("Refund order A17")
        assert (raised.value.status, raised.value.code) == (503, "store_unavailable")

        server.start()
        assert Internals(agent).world.database.is_up()
        assert outcomes(agent.ask("Refund order A17")) == ["succeeded"]


def test_a_server_that_was_never_reached_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(databases.time, "sleep", pytest.fail)
    with pytest.raises(StoreError, match="refused"):
        Database(f"postgresql://postgres@127.0.0.1:{free_port()}/none")


def test_a_query_that_the_server_gives_up_is_no_outage(postgres):
    database = Database(postgres)
    impatient = select(func.set_config("statement_timeout", "50", False))
    database.rows(impatient)

    with pytest.raises(Refused, match="statement timeout"):
        database.rows(select(func.pg_sleep(5)))

    assert database.down_at == -math.inf
    assert database.engine.pool.checkedout() == 0
