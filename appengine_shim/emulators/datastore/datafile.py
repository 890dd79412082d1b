"""The SQLite file: its tables, and the lock that keeps an import and a running emulator apart."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import apsw

from .. import data_folder, database

FILE_NAME = "datastore.sqlite3"
FORMAT = 1
TABLES = {
    "settings": "(name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    "kinds": "(id INTEGER PRIMARY KEY, project TEXT, database TEXT, namespace TEXT, name TEXT)",
    "indexes": "(id INTEGER PRIMARY KEY, kind INTEGER, ancestor INTEGER, columns TEXT, repeated INTEGER)",
    "entities": "(id INTEGER PRIMARY KEY, kind INTEGER, path BLOB, version INTEGER, key BLOB, result BLOB,"
    " UNIQUE (kind, path))",
    "entries": "(index_id INTEGER, entry BLOB, entity INTEGER, PRIMARY KEY (index_id, entry)) WITHOUT ROWID",
    "reserved_ids": "(id INTEGER PRIMARY KEY)",
}
_SCHEMA = ";".join(f"CREATE TABLE {name} {columns}" for name, columns in TABLES.items())
_PAGE_BYTES = 8192  # Larger pages suit large commits, and smaller ones small.
_TUNING = "PRAGMA cache_size = -24000; PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 33554432"


def check(folder: Path) -> None:
    """Refuses a damaged or newer file, and changes nothing."""
    with data_folder.exclusive(folder) if folder.exists() else contextlib.nullcontext():
        database.check(folder / FILE_NAME, _SCHEMA, FORMAT)


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[apsw.Connection]:
    path = folder / FILE_NAME
    with data_folder.exclusive(folder), contextlib.ExitStack() as stack:
        database.create_if_missing(path, f"PRAGMA page_size = {_PAGE_BYTES}; {_SCHEMA}", FORMAT)
        try:
            connection = apsw.Connection(path.resolve().as_uri(), apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI)
            stack.callback(connection.close)
            connection.execute(f"{database.SETTINGS}; {_TUNING}").fetchall()
        except apsw.Error as error:
            raise database.unopenable(path, error) from None
        yield connection
