"""A real PostgreSQL for tests: the one that CRAGLINE_TEST_POSTGRES names, or a throwaway one."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import make_url


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a server on which the tests may create databases."""
    if url := os.environ.get("CRAGLINE_TEST_POSTGRES"):
        yield url
    elif _binaries():
        with throwaway() as server:
            yield server.url
    else:
        give_up = pytest.fail if os.environ.get("CRAGLINE_REQUIRE_POSTGRES") else pytest.skip
        give_up("There is no PostgreSQL: install its server, or set CRAGLINE_TEST_POSTGRES to the URL of one.")


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty database."""
    with new_database(postgres_server) as url:
        yield url


@contextmanager
def new_database(server):
    import psycopg

    name = f"cragline_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _binaries():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    folders = (Path(initdb).resolve().parent for initdb in found if initdb)
    return next((folder for folder in folders if (folder / "postgres").exists()), None)


class Server:
    def __init__(self, folder, user, durable):
        self._run = partial(subprocess.run, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        self._run(
            [_binaries() / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        )
        port = free_port()
        self._options = f"-h 127.0.0.1 -p {port} -k '' -c fsync={durable} -c dynamic_shared_memory_type=mmap"
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"

    def start(self):
        self._run([_binaries() / "pg_ctl", "start", "-D", "data", "-l", "log", "-o", self._options, "-w"])

    def crash(self):
        """With no checkpoint, and no word to its clients."""
        self._run([_binaries() / "pg_ctl", "stop", "-D", "data", "-m", "immediate", "-w"], check=False)


@contextmanager
def throwaway(*, durable=False):
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    # Not under TMPDIR, which that user may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="cragline-postgres-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        server = Server(folder, user, durable)
        server.start()
        try:
            yield server
        finally:
            server.crash()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def pooled(url):
    """The URL of a PgBouncer that lends two connections to this database, one transaction at a time."""
    target, port = make_url(url), free_port()
    login = " ".join(f"{name}={value}" for name, value in target.translate_connect_args(username="user").items())
    with tempfile.TemporaryDirectory(prefix="cragline-pgbouncer-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\nstore = {login.replace('database=', 'dbname=')}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([program("pgbouncer"), "--quiet", settings], user=user) as pooler:
            try:
                while pooler.poll() is None and not _is_listening(port):
                    time.sleep(0.02)
                yield f"postgresql://postgres@127.0.0.1:{port}/store"
            finally:
                pooler.kill()


def program(name):
    """The path of one of PostgreSQL's programs, or of PgBouncer."""
    folders = [_binaries(), os.environ["PATH"], "/usr/sbin"]
    if found := shutil.which(name, path=os.pathsep.join(str(folder) for folder in folders if folder)):
        return found
    give_up = pytest.fail if os.environ.get("CRAGLINE_REQUIRE_POSTGRES") else pytest.skip
    return give_up(f"There is no {name}: install it.")


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
