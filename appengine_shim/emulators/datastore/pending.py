"""The rows that one commit changes, gathered so that SQLite gets them together."""

import collections
from typing import Any

from .history import Overwritten
from .statements import ManyRows
from .store import Store

# OR FAIL spares SQLite a journal for undoing the one statement: a failure rolls the whole commit back.
_INSERT_ENTITIES = ManyRows(
    "INSERT OR FAIL INTO entities (kind, id, path, version, key, result) VALUES {}", row="(?1,?,?,?,?,?)"
)
_UPDATE_ENTITIES = ManyRows(
    # Every row conflicts. SQLite does this in a quarter of the time of an UPDATE FROM.
    "INSERT OR FAIL INTO entities (version, result, id) VALUES {}"
    " ON CONFLICT (id) DO UPDATE SET version = excluded.version, result = excluded.result",
    row="(?1,?,?)",
)
_INSERT_ENTRIES = ManyRows("INSERT OR IGNORE INTO entries VALUES {}", row="(?1,?,?)")
_DELETE_ENTRIES = ManyRows("DELETE FROM entries WHERE index_id = ? AND entry IN ({})", row="?")


class PendingRows:
    """Each list holds the values of one row after another."""

    def __init__(self) -> None:
        self.inserted: dict[int, list[Any]] = collections.defaultdict(list)  # By kind: id, path, version, key, result.
        self.updated: list[Any] = []  # Result, id.
        self.deleted: list[int] = []
        self.added_entries: dict[int, list[Any]] = collections.defaultdict(list)  # By index: entry, entity.
        self.removed_entries: dict[int, list[bytes]] = collections.defaultdict(list)
        self.overwritten: dict[int, Overwritten] = collections.defaultdict(Overwritten)  # By kind.

    def forget_index(self, index_id: int) -> None:
        self.added_entries.pop(index_id, None)
        self.removed_entries.pop(index_id, None)

    def write(self, store: Store, version: int) -> int:
        """Returns how many index entries were added or removed."""
        if not (self.overwritten or self.added_entries or self.removed_entries):
            return 0
        connection = store.connection
        if self.removed_entries:
            _DELETE_ENTRIES.run(connection, self.removed_entries)
        if self.deleted:
            connection.executemany("DELETE FROM entities WHERE id = ?", zip(self.deleted))
        if self.updated:
            _UPDATE_ENTITIES.run(connection, {version: self.updated})
        if self.inserted:
            _INSERT_ENTITIES.run(connection, self.inserted)
        if self.added_entries:
            _INSERT_ENTRIES.run(connection, self.added_entries)
        for kind_id, overwritten in self.overwritten.items():
            store.history.record(version, kind_id, overwritten)
        store.note_version(version)
        return sum(map(len, self.removed_entries.values())) + sum(map(len, self.added_entries.values())) // 2
