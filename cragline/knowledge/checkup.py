"""Whether the catalogue is whole and the index agrees with it."""

from collections.abc import Iterator

from sqlalchemy import func, inspect, select
from sqlalchemy.exc import DBAPIError

from cragline.core.findings import Finding
from cragline.knowledge import catalogue
from cragline.knowledge.store import Store
from cragline.storage.database import Database
from cragline.storage.tables import metadata
from cragline.storage.tables.catalogue import documents


def checkup(store: Store) -> Iterator[Finding]:
    if damage := _damage(store.database):
        yield Finding(check="store", status="failed", detail=f"it is damaged ({damage}); restore it from a backup")
        return
    with store.database.read() as connection:
        state = catalogue.state(connection)
        stored = connection.execute(select(func.count()).select_from(documents)).scalar_one()
        expected = catalogue.chunk_count(connection, state.live) if state.live else 0
    if not state.live or not stored:
        yield Finding(check="store", status="warning", detail="it holds no documents; cragline ingest adds them")
        return
    yield Finding(check="store", status="ok", detail=f"{stored:,} documents in {expected:,} chunks")
    if state.pending:
        detail = f"one to {state.pending.embedder} is unfinished; run the same cragline reindex to resume it"
        yield Finding(check="reindex", status="warning", detail=detail)
    follower = store.follower(state, state.live)
    follower.catch_up()
    found = follower.count()
    if found == expected:
        yield Finding(check="index", status="ok", detail="it holds every chunk")
    elif store.state().change != state.change:
        yield Finding(check="index", status="warning", detail="documents changed while it was counted; check again")
    else:
        yield Finding(check="index", status="failed", detail=f"it holds {found:,} chunks; cragline reindex rebuilds it")


def _damage(database: Database) -> str | None:
    try:
        with database.engine.connect() as connection:
            if missing := sorted(metadata.tables.keys() - inspect(connection).get_table_names()):
                return f"it lacks the table {missing[0]}"
            verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) if database.folder else "ok"
    except DBAPIError as error:
        verdict = str(error.orig)
    return None if verdict == "ok" else " ".join(verdict.split())
