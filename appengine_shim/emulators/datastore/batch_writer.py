"""Writes many entities of one kind as `Writer` would write each, but works on a property at a time.

Each method takes lists that are in step. It skips the entities that need `Writer`'s own method, among them any that
must be refused, and returns their positions.
"""

import itertools
import operator
from collections.abc import Iterable, Set
from typing import Any

from ..grpc_server import Refusal
from . import batch_entities, batch_entries, indexes, messages
from .batch_entities import Properties
from .batch_properties import Column, Examined
from .catalog import StoredKind
from .history import Row
from .keys import Kind
from .statements import interleaved
from .writer import LEAST_BYTES_OVER_ENTRY_LIMIT, Writer


class BatchWriter(Writer):
    def insert_many(
        self, kind: Kind, properties: Properties, paths: list[bytes], keys: list[bytes], entities: list[bytes]
    ) -> Set[int]:
        stored, first_row_id = self._store.kind(kind), self._store.last_row_id + 1
        self._store.last_row_id += len(paths)
        row_ids = list(range(first_row_id, self._store.last_row_id + 1))
        gained = Examined(batch_entries.of_all(properties), kind.database, whole=True, unusual=_large(entities))
        if scattered := indexes.scatter_values(paths, self._store.scatter_rate):
            gained.columns[indexes.SCATTER] = Column([*scattered], [*scattered.values()])
        skipped = gained.unusual
        if stored.composites or kind.name in self._store.declared:
            for owner, values in enumerate(gained.by_owner(len(paths))):
                if owner not in skipped and self._is_within_limits(kind, paths[owner], values):
                    self._make_room(0)
                    self._index_composites(stored, paths[owner], row_ids[owner], None, values)
                else:
                    skipped.add(owner)

        self._add_entries(stored, gained.without(skipped), paths, row_ids)
        row_ids, paths, keys, entities = _without(skipped, row_ids, paths, keys, entities)
        versions, results = [self.version] * len(paths), self._results(entities, [self.time] * len(paths))
        self._pending.inserted[stored.id] += interleaved(row_ids, paths, versions, keys, results)
        self._pending.overwritten[stored.id].add(paths, [None] * len(paths))
        return skipped

    def replace_many(
        self, kind: Kind, properties: Properties, paths: list[bytes], old: list[Row], entities: list[bytes]
    ) -> tuple[Set[int], list[bytes]]:
        """Also returns each entity's creation time."""
        stored, row_ids = self._store.kind(kind), [row[0] for row in old]
        created, previous = batch_entities.stored_times_and_properties([row[3] for row in old])
        dropped, added = batch_entries.of_changes(previous, properties)
        gained = Examined(added, kind.database, whole=False, unusual=_large(entities))
        lost = Examined(dropped, kind.database, whole=False, unusual=gained.unusual)
        gained.cancel_repeated(lost)
        skipped = lost.unusual
        for shape in (*stored.composites, *self._store.declared.get(kind.name, ())):
            for name, _ in shape.columns:
                skipped.update(*(side.columns[name].owners for side in (lost, gained) if name in side.columns))

        self._remove_entries(stored, lost.without(skipped), paths)
        self._add_entries(stored, gained.without(skipped), paths, row_ids)
        row_ids, paths, old, entities, times = _without(skipped, row_ids, paths, old, entities, created)
        self._pending.updated += interleaved(self._results(entities, times), row_ids)
        self._pending.overwritten[stored.id].add(paths, old)
        return skipped, created

    def delete_many(self, kind: Kind, paths: list[bytes], old: list[Row]) -> Set[int]:
        stored = self._store.kind(kind)
        _, previous = batch_entities.stored_times_and_properties([row[3] for row in old])
        lost = Examined(batch_entries.of_all(previous), kind.database, whole=True)
        if scattered := indexes.scatter_values(paths, self._store.scatter_rate):
            lost.columns[indexes.SCATTER] = Column([*scattered], [*scattered.values()])
        if stored.composites:
            for owner, values in enumerate(lost.by_owner(len(paths))):
                if owner not in lost.unusual:
                    self._make_room(0)
                    self._index_composites(stored, paths[owner], old[owner][0], values, None)

        self._remove_entries(stored, lost.without(lost.unusual), paths)
        paths, old = _without(lost.unusual, paths, old)
        self._pending.deleted += [row[0] for row in old]
        self._pending.overwritten[stored.id].add(paths, old)
        return lost.unusual

    def _is_within_limits(self, kind: Kind, path: bytes, values: indexes.Values) -> bool:
        try:
            indexes.check_limits(values, path, self._store.declared.get(kind.name, []))
        except Refusal:
            return False
        return True

    def _add_entries(
        self, stored: StoredKind, columns: dict[str, Column], paths: list[bytes], row_ids: list[int]
    ) -> None:
        for name, column in columns.items():
            index = self._store.catalog.property_index(stored, name)
            self._pending.added_entries[index.id] += interleaved(_entries(column, paths), column.for_owners(row_ids))
            if column.repeated:
                self._store.catalog.mark_repeated(stored, name)

    def _remove_entries(self, stored: StoredKind, columns: dict[str, Column], paths: list[bytes]) -> None:
        for name, column in columns.items():
            self._pending.removed_entries[stored.properties[name].id] += _entries(column, paths)

    def _results(self, entities: list[bytes], created: list[bytes]) -> list[bytes]:
        """Serialized EntityResults."""
        lengths = list(map(len, entities))
        heads = {length: b"\x0a" + messages.varint(length) for length in set(lengths)}
        tails = {time: self._result_tail(time) for time in set(created)}
        around = zip(map(heads.__getitem__, lengths), map(tails.__getitem__, created), strict=True)
        return list(map(bytes.join, entities, around))


def _entries(column: Column, paths: list[bytes]) -> list[bytes]:
    return list(map(operator.add, column.values, column.for_owners(paths)))


def _large(entities: list[bytes]) -> set[int]:
    """Only these can be over a limit on size, or on built-in entries."""
    if max(map(len, entities)) < LEAST_BYTES_OVER_ENTRY_LIMIT:
        return set()
    return {position for position, entity in enumerate(entities) if len(entity) >= LEAST_BYTES_OVER_ENTRY_LIMIT}


def _without(skipped: Set[int], *lists: list[Any]) -> Iterable[list[Any]]:
    if not skipped:
        return lists
    kept = [position not in skipped for position in range(len(lists[0]))]
    return [list(itertools.compress(each, kept)) for each in lists]
