import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import make_url

from cragline.core.errors import StoreError
from cragline.storage.database import FILE_NAME, Database

FORKER = """
import os, sys
from cragline.storage.database import Database
database = Database(sys.argv[1])
def show_backend():
    with database.read() as connection:
        print(connection.exec_driver_sql("SELECT pg_backend_pid()").scalar(), flush=True)
show_backend()
if not os.fork():
    show_backend()
    os._exit(0)
os.wait()
show_backend()
"""


def test_a_forked_worker_shares_no_connection_with_its_parent(postgres):
    done = subprocess.run([sys.executable, "-c", FORKER, postgres], capture_output=True, text=True, check=True)
    before, child, after = done.stdout.split()
    assert child not in (before, after)


def test_a_file_that_is_no_database_is_called_damaged_and_left_alone(tmp_path):
    (tmp_path / FILE_NAME).write_text("not a database " * 100)
    with pytest.raises(StoreError, match="is damaged"):
        Database(tmp_path)
    assert (tmp_path / FILE_NAME).read_text() == "not a database " * 100


def test_a_stores_name_shows_no_password(postgres):
    url = make_url(postgres)
    password = url.password or "hunter2"
    for given in (url.set(password=password), url.update_query_dict({"password": password})):
        with closing(Database(given.render_as_string(hide_password=False))) as database:
            assert make_url(database.name).password in (None, "***")
            assert "password" not in database.name
